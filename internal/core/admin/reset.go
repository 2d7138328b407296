package admin

import (
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A Reset is a new password for a user of a broker that is stopped.
type Reset struct {
	User string
	Hash auth.Hash
	// Administrator gives the user that tag. If the user is missing, it is then
	// made, with every permission in each virtual host.
	Administrator bool
}

// Apply changes the catalog of a directory that the caller has locked, and reports whether it made the user.
func (r Reset) Apply(disk vfs.FS) (made bool, err error) {
	if r.User == "" {
		return false, fault.New(fault.PreconditionFailed, "a user needs a name")
	}
	c, d, err := catalog.Open(disk, nil)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	var tags []string
	var before *UserDefinition
	i := slices.IndexFunc(d.Users, func(u catalog.User) bool { return u.Name == r.User })
	made = i < 0
	switch {
	case !made:
		tags = splitTags(d.Users[i].Tags)
		before = &UserDefinition{r.User, auth.Hash(d.Users[i].PasswordHash), slices.Clone(tags)}
	case !r.Administrator:
		return false, noUser(r.User)
	default:
		if err := spec.CheckName("user", r.User); err != nil {
			return false, err
		}
	}
	if r.Administrator && !slices.Contains(tags, auth.Administrator) {
		tags = append(tags, auth.Administrator)
	}
	u := UserDefinition{r.User, r.Hash, tags}
	var change catalog.Change
	change.PutUser(u.row())
	record := events.Event{Action: events.Changed, Kind: spec.KindUser, Name: r.User, Actor: spec.Actor{Via: spec.ViaReset}, Details: describeUser(before, &u)}
	if made {
		record.Action, record.Details = events.Created, record.Details+"; "+everyPermission
		for _, v := range d.VHosts {
			change.PutPermission(permissionRow(r.User, v.ID, auth.Everything()))
		}
	}
	if d.ProvisionalGuest { // which the first real user replaces
		change.SetProvisionalGuest(false)
		if r.User != auth.Guest {
			change.RemoveUser(auth.Guest)
		}
	}
	events.Append(&change, d, record)
	return made, c.Commit(&change)
}
