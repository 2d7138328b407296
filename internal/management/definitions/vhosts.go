package definitions

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// QueueType reads a default queue type, which some versions of RabbitMQ write
// as the name of its module. It returns "" for none.
func QueueType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

// options takes each from metadata if that has it, even empty.
func (v vhost) options() spec.VHostOptions {
	m := cmp.Or(v.Metadata, &metadata{})
	o := spec.VHostOptions{
		Description: *cmp.Or(m.Description, &v.Description), Tags: m.Tags,
		DefaultQueueType: QueueType(m.DefaultQueueType), Protected: m.Protected != nil && *m.Protected,
	}
	if m.Tags == nil {
		o.Tags = v.Tags
	}
	return o
}

// vhost resets the options that the file leaves out, except the protection from deletion.
func (t *translation) vhost(v vhost) {
	name, o := "vhost "+fault.Quote(v.Name), v.options()
	if outer := QueueType(v.DefaultQueueType); outer != "" && outer != cmp.Or(o.DefaultQueueType, classic) {
		t.warnings.ignore("member 'default_queue_type' of "+name, "default_queue_type", "it counts only inside 'metadata'")
	}
	t.queueTypes[v.Name] = o.DefaultQueueType
	if v.Tracing {
		t.refuse("tracing of "+name, "Leveret has no firehose")
	}
	t.VHosts = append(t.VHosts, admin.VHostDefinition{Name: v.Name, Options: &o, KeepProtection: v.Metadata == nil || v.Metadata.Protected == nil})
}

// defaultQueueType is a virtual host's once the file is imported.
func (t *translation) defaultQueueType(vhost string) string {
	kind, described := t.queueTypes[vhost]
	if v := t.broker.Hosts.Find(vhost); v != nil && !described {
		kind = v.Options().DefaultQueueType
	}
	return cmp.Or(QueueType(kind), classic)
}

// asVHost is what a file for one virtual host says of it.
func (d *Document) asVHost(name string) vhost {
	return vhost{Name: name, Description: d.Description, Metadata: d.Metadata, Limits: d.Limits}
}

// ownVHost makes the virtual host that a file is for, if it names one.
func (t *translation) ownVHost(d *Document) {
	switch described := d.Description != "" || d.Metadata != nil; {
	case t.defaultVHost != "" && described:
		t.vhost(d.asVHost(t.defaultVHost))
	case t.defaultVHost != "":
		t.VHosts = append(t.VHosts, admin.VHostDefinition{Name: t.defaultVHost})
	case described:
		t.warnings.add("the file's 'description' or 'metadata'", "ignored: the file is for a whole broker")
	}
}

// admitImporter makes the importer the creator of the file's virtual hosts, unless the file says who may use what.
func (t *translation) admitImporter(d *Document) {
	if len(d.Users)+len(d.Permissions) > 0 {
		return
	}
	for i := range t.VHosts {
		t.VHosts[i].Creator = t.importer
	}
}

// ignoreAroundTarget reports what an import into one virtual host does not read.
func (t *translation) ignoreAroundTarget(d *Document) {
	why := "ignored: an import into vhost " + fault.Quote(t.defaultVHost) + " takes only what goes inside it"
	for _, c := range []Count{
		{"vhosts", len(d.VHosts)}, {"users", len(d.Users)}, {"permissions", len(d.Permissions)},
		{"topic_permissions", len(d.TopicPermissions)}, {"global_parameters", len(d.Globals)},
	} {
		if c.Count > 0 {
			t.warnings.add("member "+fault.Quote(c.Kind), why)
		}
	}
	has, wants := t.target.Options(), d.asVHost(t.defaultVHost).options()
	same := has.Description == wants.Description && slices.Equal(has.Tags, wants.Tags) && (has.Protected || !wants.Protected) &&
		cmp.Or(has.DefaultQueueType, classic) == cmp.Or(wants.DefaultQueueType, classic)
	if !same && (d.Description != "" || d.Metadata != nil) {
		t.warnings.add("the file's 'description' or 'metadata'", why)
	}
}

// ignoreLimits reports a virtual host's "limits" unless they repeat its parameter, as an export's do.
func (t *translation) ignoreLimits(d *Document) {
	const why = "limits count only in a parameter of the component " + vhostLimits
	vhosts := []vhost{d.asVHost(t.defaultVHost)}
	if t.target == nil {
		vhosts = append(vhosts, d.VHosts...)
	}
	for _, v := range vhosts {
		if len(v.Limits) > 0 && !maps.Equal(spec.Quotas(v.Limits), t.VHostQuotas[v.Name]) {
			t.warnings.ignore("member 'limits' of vhost "+fault.Quote(v.Name), "limits", why)
		}
	}
}
