package admin

import (
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A Completion is what a damaged catalog needs so that its messages can be reached.
type Completion struct {
	Guest  bool            // no user is left, so guest is added, with every right
	Queues []catalog.Queue // in vhost "/", for messages whose queue's row is lost

	definitions *catalog.Definitions
}

// Complete works out the completion of d, given the ids of queues that it lacks.
func Complete(d *catalog.Definitions, orphans []uint64) Completion {
	c, taken := Completion{Guest: len(d.Users) == 0, definitions: d}, map[string]bool{}
	for _, q := range d.Queues {
		taken[q.Name] = true
	}
	for _, id := range orphans {
		name := fmt.Sprint("recovered-", id)
		for taken[name] {
			name += "+"
		}
		c.Queues = append(c.Queues, catalog.Queue{ID: int64(id), Name: name})
	}
	return c
}

// Rows is the [catalog.Seed] that adds the completion to a catalog that has the definitions.
func (c Completion) Rows(ids *catalog.IDs) (*catalog.Change, error) {
	change, d, users := new(catalog.Change), c.definitions, c.definitions.Users
	if c.Guest {
		guest, err := FirstUser{}.definition()
		if err != nil {
			return nil, err
		}
		users = []catalog.User{guest.row()}
		change.PutUser(guest.row())
		change.SetProvisionalGuest(true)
		events.Append(change, d, events.Event{
			Action: events.Created, Kind: spec.KindUser, Name: guest.Name, Actor: spec.Actor{Via: spec.ViaRepair},
			Details: describeUser(nil, &guest) + "; " + everyPermission,
		})
		for _, v := range d.VHosts {
			change.PutPermission(permissionRow(guest.Name, v.ID, auth.Everything()))
		}
	}
	var root int64
	if i := slices.IndexFunc(d.VHosts, func(v catalog.VHost) bool { return v.Name == "/" }); i >= 0 {
		root = d.VHosts[i].ID
	} else if len(c.Queues) > 0 || len(d.VHosts) == 0 {
		root = putRootVHost(change, ids)
		for _, u := range users {
			if slices.Contains(splitTags(u.Tags), auth.Administrator) {
				change.PutPermission(permissionRow(u.Name, root, auth.Everything()))
			}
		}
	}
	for _, q := range c.Queues {
		q.VHost = root
		change.PutQueue(q)
	}
	return change, nil
}
