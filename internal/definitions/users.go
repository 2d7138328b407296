package definitions

import (
	"cmp"
	"fmt"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/fault"
)

const defaultAlgorithm = "rabbit_password_hashing_sha256"

func (u user) hash() (auth.Hash, error) {
	switch {
	case u.Password != "" && u.Hash != "":
		return "", fault.New(fault.PreconditionFailed, "it has both a password and a password_hash")
	case u.Password != "":
		return auth.HashPassword(u.Password)
	case u.Hash == "":
		return auth.ImportHash(auth.OwnAlgorithm, u.OwnHash)
	}
	// Old files name no algorithm, but the length of the base64 does.
	byLength := map[int]string{28: "rabbit_password_hashing_md5", 92: "rabbit_password_hashing_sha512"}
	return auth.ImportHash(cmp.Or(u.Algorithm, byLength[len(u.Hash)], defaultAlgorithm), u.Hash)
}

func (t *translation) user(u user) {
	hash, err := u.hash()
	if err != nil {
		t.refuse("user "+fault.Quote(u.Name), "%s", fault.Of(err).Reason)
		return
	}
	t.Users = append(t.Users, broker.UserDefinition{Name: u.Name, Hash: hash, Tags: u.Tags})
	addQuotas(t.UserQuotas, u.Name, u.Limits)
}

func (t *translation) permission(p permission) {
	t.Permissions = append(t.Permissions, broker.PermissionDefinition{User: p.User, VHost: p.VHost, Patterns: auth.Patterns{p.Configure, p.Write, p.Read}})
}

// topicPermission never leaves one out: a user who has none may use every key.
func (t *translation) topicPermission(p topicPermission) {
	if _, err := (auth.Patterns{auth.Write: p.Write, auth.Read: p.Read}).ForTopics(p.User, p.VHost).Compile(); err != nil {
		t.refuse(fmt.Sprintf("topic permission of user %s for %s", fault.Quote(p.User), label("exchange", p.Exchange, p.VHost)),
			"%s; skipped, it allows no key", fault.Of(err).Reason)
		p.Write, p.Read = "", ""
	}
	t.TopicPermissions = append(t.TopicPermissions, broker.TopicPermissionDefinition{User: p.User, VHost: p.VHost, Exchange: p.Exchange, Write: p.Write, Read: p.Read})
}
