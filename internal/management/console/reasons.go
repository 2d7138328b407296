package console

import (
	"regexp"
	"sync"
)

// A rewording puts one of RabbitMQ's refusals, which clients may compare and so must stay, into plain words.
type rewording struct {
	from *regexp.Regexp
	to   string
}

var rewordings = sync.OnceValue(func() (all []rewording) {
	for _, r := range [][2]string{
		{`^(Validation failed|vhost_or_user_not_found): `, ""},
		{`^invalid arg .*: routing_key_but_no_dlx_defined$`,
			"a dead-letter routing key needs a dead-letter exchange: name one, such as " + defaultExchange + ", or leave the key empty"},
		{`^invalid property 'auto-delete' for .*`, "a quorum queue cannot be auto-delete, nor can a stream: turn auto-delete off, or choose the type classic"},
		{`^invalid property 'non-durable' for .*`, "a quorum queue must be durable, and so must a stream: turn durable on, or choose the type classic"},
		{`^invalid property 'exclusive-owner' for .*`, "a quorum queue cannot be exclusive, nor can a stream"},
		{`^invalid arg ('[a-z-]+') for .* of queue type rabbit_(\w+)_queue$`, "a $2 queue cannot have the argument $1: leave it out, or choose another type"},
		{`^invalid arg ('[a-z-]+') for .*: it needs the auto-delete flag$`, "the argument $1 needs auto-delete: turn that on, or leave the argument out"},
		{`^invalid arg ('[a-z-]+') for .*? in vhost '.*?': `, "the argument $1 is not valid: "},
		{`^invalid type '\w+' for arg ('[a-z-]+') in .*`, "the argument $1 must be text: put its value in double quotes"},
		{`^Invalid argument, 'x-delayed-type' must be .*`, "an x-delayed-message exchange needs x-delayed-type, which says how it routes after the delay"},
		{`([:;]) expected (?:the )?longstr\b`, "$1 expected text"},
		{`, got longstr$`, ", got text"},
		{`^(queue|exchange) name .* contains reserved prefix 'amq\.\*'$`, "names that start with amq. are the broker's own: choose another"},
		{`^operation not permitted on the default exchange$`, "the default exchange cannot be changed or bound: it routes to every queue by its name"},
		{`^cannot obtain exclusive access to locked (queue '.*') in vhost .*`, "$1 is exclusive, so only the connection that owns it may do this"},
		{`^(configure|write|read) access to (.*) refused for user .*`, "you have no $1 permission for $2"},
		{`^access to vhost (.*) refused for user .*`, "you have no permission in virtual host $1"},
		{`^User not authorised to access virtual host$`, "you have no permission in this virtual host"},
		{`^User not authorised to access object$`, "only an administrator may do this to another user's connection"},
		{`^Not monitor user$`, "this needs a user with the tag monitoring"},
		{`^Not (\w+) user$`, "this needs a user with the tag $1"},
		{`^vhost_not_found$`, "the virtual host does not exist"},
		{`^Not Found$`, "it does not exist, and may have been deleted since this page was opened"},
	} {
		all = append(all, rewording{regexp.MustCompile(r[0]), r[1]})
	}
	return all
})

// plainly returns any other reason as it is.
func plainly(reason string) string {
	for _, r := range rewordings() {
		reason = r.from.ReplaceAllString(reason, r.to)
	}
	return reason
}
