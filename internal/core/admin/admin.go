// Package admin is what an operator does to a broker as a whole: users and their
// permissions, virtual hosts coming and going, policies, quotas and parameters, those of
// shovels and federation too, import and export. Every change is a plan: see plan.go, and audit.go for its records. It also reports the
// broker's state, and has the things that are done to a stopped broker's catalog.
//
// It calls session, topology, auth and the packages in [topology.Env].
//
// Lock order: Admin.changes, then topology's locks. Admin.mu is taken after any other.
package admin

import (
	"cmp"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// An Admin administers one broker. The audit trail puts its changes down to one actor: see [Admin.By].
type Admin struct {
	*state
	actor spec.Actor
}

// By returns the Admin through which an actor makes changes.
func (a *Admin) By(actor spec.Actor) *Admin { return &Admin{a.state, actor} }

// state is what the Admins of a broker share.
type state struct {
	env      *topology.Env
	hosts    *topology.Hosts
	sessions *session.Registry
	users    *auth.Directory
	started  time.Time

	changes            sync.Mutex // one plan at a time
	guestIsProvisional bool       // under changes; see [FirstUser]
	grants             grants     // under changes
	lastBridgeID       uint64     // under changes
	runner             atomic.Pointer[bridges.Runner]

	mu      sync.RWMutex
	globals map[string]json.RawMessage               // under mu
	bridges map[string]map[bridges.Key]*storedBridge // by virtual host; written under both locks
}

// Restore fills users, and the quotas of sessions, from the catalog's rows.
func Restore(env *topology.Env, hosts *topology.Hosts, sessions *session.Registry, users *auth.Directory, d *catalog.Definitions) (*Admin, error) {
	a := &Admin{state: &state{
		env: env, hosts: hosts, sessions: sessions, users: users, started: time.Now(),
		guestIsProvisional: d.ProvisionalGuest, globals: map[string]json.RawMessage{}, grants: grants{},
		bridges: map[string]map[bridges.Key]*storedBridge{},
	}}
	access := accessOf(d)
	for _, u := range access.Users {
		users.Put(u.Name, u.Hash, u.Tags)
	}
	return a, cmp.Or(
		durable.Restore(access.Permissions, a.restorePermission),
		durable.Restore(access.TopicPermissions, a.restoreTopicPermission),
		durable.Restore(d.Parameters, a.restoreParameter),
		a.restoreBridges(d),
	)
}
