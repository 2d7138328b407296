package admin

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// FirstUser says who can sign in to a new data directory.
//
// A provisional guest only stands in until the directory's users are known. It is
// made for a start that imports definitions, and by a repair. The first user to be
// defined replaces it, in the same commit. So a start that fails or is killed
// leaves the choice to the next, and no port is open meanwhile.
type FirstUser struct {
	Name, Password string // guest and guest if the name is empty
	// ImportFollows promises an import and then [Admin.FinishImport], before any client is served.
	ImportFollows bool
}

// Seed returns the rows of a new catalog: the virtual host "/" and its administrator.
func (f FirstUser) Seed(ids *catalog.IDs) (*catalog.Change, error) {
	u, err := f.definition()
	if err != nil {
		return nil, err
	}
	change := new(catalog.Change)
	change.PutUser(u.row())
	change.PutPermission(permissionRow(u.Name, putRootVHost(change, ids), auth.Everything()))
	change.SetProvisionalGuest(f.Name == "" && f.ImportFollows)
	return change, durable.PutParameter(change, globalRow(globalID), spec.RandomName("leveret-id-"))
}

func (f FirstUser) definition() (u UserDefinition, err error) {
	u = UserDefinition{Name: cmp.Or(f.Name, auth.Guest), Tags: []string{auth.Administrator}}
	if f.Name == "" {
		u.Hash, err = auth.HashPublicPassword(auth.Guest)
	} else {
		u.Hash, err = auth.HashPassword(f.Password)
	}
	return u, err
}

// putRootVHost adds the virtual host "/" to a change, and returns its id.
func putRootVHost(change *catalog.Change, ids *catalog.IDs) int64 {
	id := ids.NewID()
	change.PutVHost(catalog.VHost{ID: id, Name: "/"})
	for _, x := range spec.BuiltinExchanges {
		change.PutExchange(topology.ExchangeRow(ids.NewID(), id, x))
	}
	return id
}

// SettleFirstUser decides about a provisional guest at a start, unless an import is to do so.
func (a *Admin) SettleFirstUser(f FirstUser) error {
	switch {
	case !a.guestIsProvisional, f.Name == "" && f.ImportFollows:
		return nil
	case f.Name == "":
		return a.FinishImport(false)
	}
	u, err := f.definition()
	if err != nil {
		return err
	}
	d := &Definitions{Users: []UserDefinition{u}}
	for _, v := range a.hosts.All() {
		d.Permissions = append(d.Permissions, PermissionDefinition{u.Name, v.Name(), auth.Everything()})
	}
	return a.By(spec.Actor{Via: spec.ViaStart}).Define(d)
}

// FinishImport follows the import of [FirstUser.ImportFollows]. A new directory keeps
// guest only if the definitions had no users, not even ones that were skipped.
func (a *Admin) FinishImport(hadUsers bool) error {
	return a.By(spec.Actor{Via: spec.ViaStart}).run(func(p *plan) error {
		if hadUsers {
			p.dropProvisionalGuest()
		} else if a.guestIsProvisional {
			p.clearProvisionalGuest()
		}
		return nil
	})
}

func (p *plan) dropProvisionalGuest() {
	if _, planned := p.users[auth.Guest]; planned || !p.admin.guestIsProvisional {
		return
	}
	if u := p.admin.users.Find(auth.Guest); u != nil { // a repair may have lost it
		p.removeUser(u)
	}
	p.clearProvisionalGuest()
}

func (p *plan) clearProvisionalGuest() {
	p.change.SetProvisionalGuest(false)
	p.afterCommit(func() { p.admin.guestIsProvisional = false })
}
