package vfs

import (
	"errors"
	"os"
	"path/filepath"
)

// An owner is the user whose data root is working on. What root makes there is
// given to that user, whose broker could not open it otherwise.
//
// That user can also plant links, so root makes files only through an [os.Root],
// and gives away nothing outside the directory.
type owner struct{ uid, gid int }

// ownerOf returns nil unless this process is root and dir holds another user's
// data. It asks the data and not dir, since a volume is often root's and open to a group.
func ownerOf(dir string) *owner {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, name := range []string{"journal", "catalog.db"} {
		if o := fileOwner(filepath.Join(dir, name)); o.uid != 0 {
			return &o
		}
	}
	return nil
}

func (o *owner) create(dir, name string, flags int) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // nothing was written to it
	f, err := root.OpenFile(name, flags, fileMode)
	if err != nil {
		return nil, err
	}
	if err := f.Chown(o.uid, o.gid); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (o *owner) makeDir(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	err = root.MkdirAll(name, dirMode)
	if err == nil {
		err = root.Lchown(name, o.uid, o.gid)
	}
	return errors.Join(err, root.Close())
}

// ActForOwner is for root, when it fills an empty directory that is another user's.
// The named file, and all that is made from now on, become that user's.
func (d *Disk) ActForOwner(made string) error {
	o := fileOwner(d.root)
	if os.Geteuid() != 0 || o.uid == 0 {
		return nil
	}
	d.owner = &o
	return d.Touch(made)
}
