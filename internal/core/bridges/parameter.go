package bridges

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// The components of the parameters.
const (
	ComponentShovel   = spec.ComponentShovel
	ComponentUpstream = spec.ComponentUpstream
	ComponentSet      = spec.ComponentUpstreamSet
)

// maxValue bounds the JSON of a parameter.
const maxValue = 64 << 10

var uriKeys = []string{"src-uri", "dest-uri", "uri"}

// A Key names a parameter.
type Key struct{ VHost, Component, Name string }

// A Definition is a parameter as it is given or exported.
type Definition struct {
	Key
	Value json.RawMessage
	// Owner names a user, or is empty for whoever gives the definition.
	Owner string
}

// An Owner is whose rights a bridge has at an end in this broker, unless its URI names a user.
// The zero Owner has none: it is a user who has been deleted, or the holder of a token.
type Owner struct {
	User string `json:"user,omitempty"`
	// Broker is for what a node was told to import at its start. It has every right.
	Broker bool `json:"broker,omitempty"`
}

// A Parameter has been checked. It never changes.
type Parameter struct {
	Key
	Owner Owner
	// ID tells it from an earlier one of that name with another value, while the broker runs.
	ID uint64
	// Stopped says that it has come with a backup, and that its bridges may not connect until an administrator starts it.
	Stopped bool

	Secret json.RawMessage // the value, with its passwords
	Shown  json.RawMessage // and without

	// By the component, one of these is set.
	Shovel   *Shovel
	Upstream *Upstream
	members  []setMember
}

// Progress is how far a shovel has come. It is stored with the parameter.
type Progress struct {
	Remaining *int64 `json:"remaining,omitempty"` // before it deletes itself
	Offset    *int64 `json:"offset,omitempty"`    // where it goes on in a stream
	Mark      *Mark  `json:"mark,omitempty"`      // of the message at that offset, or of the last before it
}

// Parse checks a parameter. A URI with a redacted password gets that of the same URI in before, which may be nil.
func Parse(key Key, value json.RawMessage, before *Parameter) (p *Parameter, err error) {
	switch {
	case key.Name == "":
		return nil, invalid("a parameter needs a name")
	case len(value) > maxValue:
		return nil, invalid("the value is over the limit of %d bytes", maxValue)
	case key.Component == ComponentSet && key.Name == everyUpstream:
		return nil, invalid("the set '%s' is built in, and has every upstream", everyUpstream)
	}
	p = &Parameter{Key: key}
	if err := cmp.Or(spec.CheckName("parameter", key.Name), p.read(value)); err != nil {
		return nil, err
	}
	p.Secret = mapURIs(value, func(text string) string {
		if !isRedacted(text) {
			return text
		}
		kept, found := before.uriShownAs(text)
		if !found {
			err = invalid("a URI has %s in place of its password, and no password is stored for just that URI; "+
				"give the password, or export the definitions with their passwords", Redacted)
		}
		return kept
	})
	if err != nil {
		return nil, err
	}
	p.Shown = mapURIs(p.Secret, redact)
	return p, p.read(p.Secret)
}

func (p *Parameter) read(value json.RawMessage) (err error) {
	switch p.Component {
	case ComponentShovel:
		p.Shovel, err = parseShovel(value)
	case ComponentUpstream:
		p.Upstream, err = parseUpstream(p.Name, value)
	case ComponentSet:
		p.members, err = parseSet(value)
	default:
		err = invalid("Leveret has no component %s", fault.Quote(p.Component))
	}
	return err
}

// mapURIs takes a value that has passed its check. It also sorts the keys, and drops one that is repeated.
func mapURIs(value json.RawMessage, change func(string) string) json.RawMessage {
	var o object
	if json.Unmarshal(value, &o) != nil || o == nil { // a set, which has no URI
		var members []object
		_ = json.Unmarshal(value, &members)
		return encode(append([]object{}, members...))
	}
	for _, key := range uriKeys {
		if value, given := o[key]; !given || string(value) == "null" {
			continue
		}
		texts, isList := uriTexts(o[key])
		for i := range texts {
			texts[i] = change(texts[i])
		}
		o[key] = encode(texts[0])
		if isList {
			o[key] = encode(texts)
		}
	}
	return encode(o)
}

func encode[T string | []string | object | []object](value T) json.RawMessage {
	text, _ := json.Marshal(value) // strings and valid JSON cannot fail
	return text
}

// uriShownAs needs all of the URI to match, or a change of its host would send the password elsewhere.
func (p *Parameter) uriShownAs(shown string) (uri string, found bool) {
	if p == nil {
		return "", false
	}
	mapURIs(p.Secret, func(text string) string {
		if redact(text) == shown {
			uri, found = text, true
		}
		return text
	})
	return uri, found
}

// HasPassword reports whether Shown differs from Secret.
func (p *Parameter) HasPassword() bool { return string(p.Shown) != string(p.Secret) }

func (p *Parameter) uris() []URI {
	switch {
	case p.Shovel != nil:
		return slices.Concat(p.Shovel.Source.URIs, p.Shovel.Target.URIs)
	case p.Upstream != nil:
		return p.Upstream.URIs
	}
	return nil
}

// IsRemote reports whether the parameter's bridges connect to another broker.
func (p *Parameter) IsRemote() bool { return !allLocal(p.uris()) }

// OwnersVHosts returns the virtual hosts that the parameter's bridges enter with its owner's rights.
func (p *Parameter) OwnersVHosts() (names []string) {
	fallback := "/"
	if p.Upstream != nil {
		names, fallback = []string{p.VHost}, p.VHost
	}
	for _, u := range p.uris() {
		if u.usesOwner() {
			names = append(names, cmp.Or(u.VHost, fallback))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
