package admin

import (
	"cmp"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Status is the state of the broker as a whole.
type Status struct {
	Started                time.Time
	MemoryUsed, DiskFree   int64
	MemoryAlarm, DiskAlarm bool
	Failure                error // why nothing more is stored, or nil
	// Churn counts objects. Intake counts publishes and confirms in every virtual host, erased ones too.
	Churn, Intake meter.Reading
	// Departed is what the queues of erased virtual hosts did.
	Departed   meter.Reading
	Dropped    topology.Drops
	Duplicates uint64
}

// Status returns the broker's state.
func (a *Admin) Status() Status {
	env := a.env
	now, shortage := env.Clock.Now(), env.Alarm.Reason()
	s := Status{
		Started: a.started, MemoryUsed: alarm.LiveMemory(), Failure: env.Storage.Err(),
		MemoryAlarm: shortage == alarm.LowOnMemory, DiskAlarm: shortage == alarm.LowOnDisk,
		Churn: env.Churn.Read(now), Intake: env.Intake.Read(now), Departed: env.Departed.Read(now), Dropped: env.Drops(),
		Duplicates: env.Duplicates(),
	}
	s.DiskFree, _ = env.Storage.FreeSpace() // 0 if it cannot be told
	return s
}

// DiskFailure says that nothing more is stored until a restart, or returns "".
func (a *Admin) DiskFailure() string {
	if a.env.Storage.Err() != nil {
		return "the disk failed"
	}
	return ""
}

// Unready returns why the broker takes no persistent messages at the moment, or "". It can still serve consumers.
func (a *Admin) Unready() string { return cmp.Or(a.DiskFailure(), a.env.Alarm.Reason()) }
