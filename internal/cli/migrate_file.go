package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/cli/transfer"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A definitionsFile is a whole broker's. What the command does not look at passes through as it came.
type definitionsFile map[string]json.RawMessage

// An item is the names in any entry of a file's lists.
type item struct{ Name, VHost, User, Component, Destination string }

// each shows the entries of a list to visit.
func (f definitionsFile) each(list string, visit func(item, json.RawMessage)) {
	var entries []json.RawMessage
	_ = json.Unmarshal(f[list], &entries) // the import names what is malformed
	for _, entry := range entries {
		var names item
		_ = json.Unmarshal(entry, &names)
		visit(names, entry)
	}
}

func (f definitionsFile) has(list string, matches func(item) bool) (found bool) {
	f.each(list, func(i item, _ json.RawMessage) { found = found || matches(i) })
	return found
}

// without returns a copy that lacks some entries of a list.
func (f definitionsFile) without(list string, unwanted func(item) bool) definitionsFile {
	kept := []json.RawMessage{}
	f.each(list, func(i item, entry json.RawMessage) {
		if !unwanted(i) {
			kept = append(kept, entry)
		}
	})
	f = maps.Clone(f)
	f[list] = mustJSON(kept)
	return f
}

// with returns a copy that has more entries in a list.
func (f definitionsFile) with(list string, more ...json.RawMessage) definitionsFile {
	entries := []json.RawMessage{}
	f.each(list, func(_ item, entry json.RawMessage) { entries = append(entries, entry) })
	f = maps.Clone(f)
	f[list] = mustJSON(append(entries, more...))
	return f
}

// flattened moves what a Leveret's export hides from RabbitMQ into the ordinary lists, where it is filtered with the rest.
func (f definitionsFile) flattened() definitionsFile {
	var own definitionsFile
	if json.Unmarshal(f["leveret"], &own) != nil {
		return f
	}
	for _, list := range []string{"parameters", "policies", "queues", "bindings"} {
		var entries []json.RawMessage
		own.each(list, func(_ item, entry json.RawMessage) { entries = append(entries, entry) })
		f = f.with(list, entries...)
	}
	delete(f, "leveret")
	return f
}

// mustJSON is for values that are made of strings, numbers and valid JSON.
func mustJSON(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

func isBridge(i item) bool { return spec.IsBridgeComponent(i.Component) }

// readDefinitions returns the source's, without those of other virtual hosts than --vhost, and without what a migration leaves.
func (m *migration) readDefinitions() (f definitionsFile, err error) {
	if err := m.there.get(at("definitions").when(true, "passwords"), &f); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	f = f.flattened()
	if only := m.here.VHost; only != "" {
		f = f.without("vhosts", func(i item) bool { return i.Name != only })
		for _, list := range []string{"permissions", "topic_permissions", "parameters", "policies", "queues", "exchanges", "bindings"} {
			f = f.without(list, func(i item) bool { return i.VHost != only })
		}
		delete(f, "global_parameters")
	}
	// No consumer would ever come for such a queue here, so it would stay, and fill.
	transient := map[definitions.QueueName]bool{}
	for _, q := range m.queues {
		transient[q.key()] = q.AutoDelete && spec.IsServerName(q.Name)
	}
	isTransient := func(vhost, name string) bool { return transient[definitions.QueueName{VHost: vhost, Name: name}] }
	return f.without("queues", func(i item) bool { return transfer.IsHolding(i.Name) || isTransient(i.VHost, i.Name) }).
		without("bindings", func(i item) bool { return isTransient(i.VHost, i.Destination) }).
		without("users", func(i item) bool { return i.Name == migrationUser }).
		without("permissions", func(i item) bool { return i.User == migrationUser }).
		without("global_parameters", func(i item) bool { return i.Name == offsetsParameter }), nil
}

// withMigrationUser adds that user, with every permission where the source has queues, if admits says that the virtual host will be here.
func (m *migration) withMigrationUser(f definitionsFile, admits func(vhost string) bool) definitionsFile {
	var permissions []json.RawMessage
	for _, vhost := range slices.DeleteFunc(m.vhosts(), func(vhost string) bool { return !admits(vhost) }) {
		permissions = append(permissions, mustJSON(map[string]string{"user": migrationUser, "vhost": vhost, "configure": "^$", "write": ".*", "read": ".*"}))
	}
	user := definitions.User{Name: migrationUser, Password: m.to.Password, Tags: schema.Tags{"impersonator", "monitoring", "policymaker"}}
	return f.with("users", mustJSON(user)).with("permissions", permissions...)
}

// vhosts returns those that have queues at the source.
func (m *migration) vhosts() (names []string) {
	for _, q := range m.queues {
		names = append(names, q.VHost)
	}
	return slices.Compact(names)
}

const linkPrefix = "migrate:"

func linkName(queue string) string {
	if len(linkPrefix+queue) > spec.MaxNameSize {
		queue = fmt.Sprintf("%x", sha256.Sum256([]byte(queue)))
	}
	return linkPrefix + queue
}

// canBeLinked is false for an auto-delete queue, which the link's consumer would delete as it left.
func (q *sourceQueue) canBeLinked() bool { return !q.AutoDelete && !q.isStream() }

// linkFor returns the parameter of a queue's shovel.
func (m *migration) linkFor(q *sourceQueue) json.RawMessage {
	path := "/" + strings.ReplaceAll(url.QueryEscape(q.VHost), "+", "%20")
	source := url.URL{Scheme: "amqp", User: url.UserPassword(m.from.User, m.from.Password), Host: m.from.HostPort}
	if m.from.TLS != nil {
		source.Scheme = "amqps"
	}
	return mustJSON(map[string]any{
		"vhost": q.VHost, "component": bridges.ComponentShovel, "name": linkName(q.Name), "leveret_owner": migrationUser,
		"value": map[string]any{
			"src-uri": source.String() + path + strings.TrimSuffix("?"+m.LinkOptions, "?"), "src-queue": q.Name, "src-predeclared": true,
			"dest-uri": "amqp://" + path, "dest-queue": q.Name, "dest-predeclared": true,
			"src-prefetch-count": 200, bridges.KeyOnDemand: true, bridges.KeyVerbatim: true,
		},
	})
}
