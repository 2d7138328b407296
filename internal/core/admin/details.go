package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file words the details of audit records. Each function returns "" for a thing that is not there.

const everyPermission = "every permission in each virtual host"

// instead words a change.
func instead(now, was string) string {
	if was == "" {
		return now
	}
	return now + "; was " + was
}

// quote keeps one long text from crowding the others out of a record.
func quote(text string) string { return events.Clip(fault.Quote(text), 300) }

// describeUser says what has changed. It never gives the password or its hash.
func describeUser(before, after *UserDefinition) string {
	var changes []string
	switch {
	case before == nil && after.Hash == "":
		changes = append(changes, "no password")
	case before != nil && before.Hash == after.Hash:
	case after.Hash == "":
		changes = append(changes, "password cleared")
	default:
		changes = append(changes, "password set")
	}
	if before == nil {
		changes = append(changes, describeTags(after.Tags))
	} else if !slices.Equal(sortedTags(before.Tags), sortedTags(after.Tags)) {
		changes = append(changes, describeTags(after.Tags)+"; had "+describeTags(before.Tags))
	}
	return strings.Join(changes, ", ")
}

// sortedTags has administrator first, so that no number of other tags can hide it.
func sortedTags(tags []string) []string {
	sorted := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tags))), func(tag string) bool { return tag == "" })
	if i := slices.Index(sorted, auth.Administrator); i > 0 {
		sorted[0], sorted[i] = sorted[i], sorted[0]
	}
	return sorted
}

func describeTags(tags []string) string {
	if sorted := sortedTags(tags); len(sorted) > 0 {
		return "tags " + quote(strings.Join(sorted, ","))
	}
	return "no tags"
}

func describeGrant(where grant, p *auth.Patterns) string {
	if p == nil {
		return ""
	}
	first := "configure " + quote(p[auth.Configure])
	if where.topic {
		first = "exchange " + quote(where.exchange)
	}
	return fmt.Sprintf("%s, write %s, read %s", first, quote(p[auth.Write]), quote(p[auth.Read]))
}

func describePolicy(p *spec.Policy) string {
	if p == nil {
		return ""
	}
	definition, _ := p.Definition.Sorted().MarshalJSON() // which never fails
	return fmt.Sprintf("%s for %s, priority %d, pattern %s", definition, p.ApplyTo, p.Priority, fault.Quote(p.Pattern))
}

func describeQuotas(quotas spec.Quotas) string {
	var each []string
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		each = append(each, fmt.Sprint(name, " ", quotas[name]))
	}
	return strings.Join(each, ", ")
}

func describeOptions(o spec.VHostOptions) string {
	var each []string
	if o.Protected {
		each = append(each, "protected from deletion")
	}
	if o.DefaultQueueType == spec.Quorum.String() {
		each = append(each, "quorum queues by default")
	}
	if o.DefaultQueueType == spec.Stream.String() {
		each = append(each, "streams by default")
	}
	if len(o.Tags) > 0 {
		each = append(each, "tags "+fault.Quote(strings.Join(o.Tags, ",")))
	}
	if o.Description != "" {
		each = append(each, "description "+fault.Quote(o.Description))
	}
	return strings.Join(each, ", ")
}

func compact(value json.RawMessage) string {
	var b bytes.Buffer
	_ = json.Compact(&b, value) // it is valid, or empty
	return b.String()
}
