package topology

import (
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// tablesName is that of a row among the catalog's queues which is no queue, but names the log of a virtual
// host's [durable.Tables]. So whatever stores, replicates, checks or backs up queues does the same for those.
// No client can declare such a name. It is stored.
const tablesName = "amq.mqtt.state"

// Tables returns the virtual host's, or nil if it has never needed any.
func (v *VHost) Tables() *durable.Tables { return v.tables.Load() }

// EnsureTables returns the virtual host's tables, which it makes if need be.
func (v *VHost) EnsureTables() (*durable.Tables, error) {
	if t := v.Tables(); t != nil {
		return t, nil
	}
	err := v.change(func() error {
		if v.Tables() != nil {
			return nil
		}
		storage := v.env.Storage
		id := storage.IDs().NewLogID()
		var change catalog.Change
		change.PutQueue(catalog.Queue{ID: id, VHost: v.id, Name: tablesName})
		if err := storage.Commit(&change); err != nil {
			return err
		}
		v.tables.Store(storage.NewTables(id, nil))
		return nil
	})
	return v.Tables(), err
}
