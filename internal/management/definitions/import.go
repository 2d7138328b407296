package definitions

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Options change what Import does.
type Options struct {
	// VHost, if set, is where a file for one virtual host goes. It must exist.
	VHost       string
	DryRun      bool
	SkipRefused bool
	By          spec.Actor // who asks, for the audit trail
	// Importer, if set, is a user who gets every permission in a new virtual host, unless the file has users or permissions.
	Importer string
}

// A Remark is about one thing in a file.
type Remark struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
}

func (r Remark) String() string { return r.What + ": " + r.Reason }

// A Report says what a file holds, and what of that needs the operator's eye.
type Report struct {
	Found    []Count  `json:"found"`
	Refused  []Remark `json:"refused"`  // what cannot be carried over
	Warnings []Remark `json:"warnings"` // what has no effect, as in RabbitMQ, or needs care
}

// A Count is how many of a kind of thing a file holds.
type Count struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
}

// Refused is the error of an import that took nothing because of these.
type Refused []Remark

func (r Refused) Error() string {
	const shown = 20
	var list []string
	for _, refusal := range r[:min(len(r), shown)] {
		list = append(list, refusal.String())
	}
	if len(r) > shown {
		list = append(list, fmt.Sprintf("and %d more", len(r)-shown))
	}
	return "nothing was imported, because these cannot be carried over: " + strings.Join(list, "; ")
}

// Import takes all of a file or none of it, unless told to skip what is refused.
// Its error may be a [FormatError] or [Refused].
func Import(b *broker.Broker, file io.Reader, options Options) (Report, error) {
	text, err := Read(file)
	if err != nil {
		return Report{}, err
	}
	var target *topology.VHost
	if options.VHost != "" {
		target = b.Hosts.Find(options.VHost)
		if target == nil {
			return Report{}, fault.New(fault.NotFound, "no vhost %s; declare it first", fault.Quote(options.VHost))
		}
	}
	var document Document
	t := translation{broker: b, target: target, importer: options.Importer}
	if err := decodeDocument(text, &document, &t.warnings); err != nil {
		return Report{}, err
	}
	if err := t.translate(&document); err != nil {
		return Report{}, err
	}
	// The broker is asked even if the import has failed by now, so that one run names everything.
	failed := len(t.refused) > 0 && !options.SkipRefused
	refusals, err := b.Admin.By(options.By).Import(&t.Definitions, admin.ImportOptions{DryRun: options.DryRun || failed, SkipRefused: options.SkipRefused})
	for _, r := range refusals {
		if reason := fault.Of(r.Err).Reason; r.Exists {
			t.warnings.add(r.What, "it exists with other settings, which stay: "+reason)
		} else {
			t.refuse(r.What, "%s", reason)
		}
	}
	report := Report{Found: document.count(), Refused: append([]Remark{}, t.refused...), Warnings: t.warnings.all()}
	if errors.Is(err, admin.ErrRefused) || err == nil && failed {
		err = Refused(report.Refused)
	}
	if err == nil && !options.DryRun {
		logWarnings(b.Logger(), report.Warnings)
	}
	return report, err
}

func (d *Document) count() []Count {
	return []Count{
		{"vhosts", len(d.VHosts)}, {"users", len(d.Users)}, {"permissions", len(d.Permissions) + len(d.TopicPermissions)},
		{"parameters", len(d.Parameters) + len(d.Own.Parameters) + len(d.Globals)}, {"policies", len(d.Policies) + len(d.Own.Policies)},
		{"exchanges", len(d.Exchanges)}, {"queues", len(d.Queues) + len(d.Own.Queues)}, {"bindings", len(d.Bindings) + len(d.Own.Bindings)},
	}
}
