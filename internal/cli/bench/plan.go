package bench

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A Plan says what to measure. Its numbers are positive, except that Interval may be 0.
type Plan struct {
	Targets     []Target
	Workloads   []Workload
	Rounds      int
	Duration    time.Duration // of a trial's publishing or churning
	Backlog     int           // messages, for backlog and mixed
	Connections int           // for idle
	Timeout     time.Duration // how long a broker may do nothing

	// OnInterval is called after each Interval of a trial, and OnProgress, unless
	// nil, ten times a second. No two calls overlap.
	Interval   time.Duration
	OnInterval func(Interval)
	OnProgress func(Status)
}

// A Status says how far a plan has come.
type Status struct {
	Workload, Target string
	Round            int // from 1
	Finished, Trials int // of the whole plan

	Elapsed              time.Duration // these are of the current trial
	Published, Delivered int64
}

// An Interval is a stretch of one trial.
type Interval struct {
	Workload  string  `json:"workload"`
	Target    string  `json:"target"`
	Round     int     `json:"round"`
	Seconds   float64 `json:"seconds"` // at its end
	Published float64 `json:"published_per_s"`
	Delivered float64 `json:"delivered_per_s"`
	MemoryMiB float64 `json:"memory_mib,omitempty"`
}

// A Row is one figure of one workload.
type Row struct {
	Workload string `json:"workload"`
	Figure   string `json:"figure"`
	Unit     string `json:"unit"`
	// Cells are by label. A target at which the figure cannot be measured has none.
	Cells map[string]Cell `json:"targets"`
}

// A Cell is a figure at one target.
type Cell struct {
	Median float64   `json:"median"`
	Rounds []float64 `json:"rounds"`
	// Ratio is the first target's median divided by this one, or 0 unless both are positive.
	Ratio float64 `json:"ratio,omitempty"`
}

// Run returns the rows of every workload that it finished, even with an error.
// A workload's rounds alternate between the targets, so that a change in the
// machine's speed falls on all of them.
func (p *Plan) Run(ctx context.Context) (rows []Row, err error) {
	for _, target := range p.Targets {
		if _, err := p.runTrial(ctx, target, Status{}, probe); err != nil {
			return nil, fmt.Errorf("%s: %w", target.Label, err)
		}
	}
	var status Status
	for _, w := range p.Workloads {
		status.Trials += p.Rounds * len(p.targetsOf(w))
	}
	for _, w := range p.Workloads {
		var measured []Row
		for round := range p.Rounds {
			for _, target := range p.targetsOf(w) {
				status.Workload, status.Target, status.Round = w.Name, target.Label, round+1
				figures, err := p.runTrial(ctx, target, status, w.run)
				if err != nil {
					return rows, fmt.Errorf("%s on %s: %w", w.Name, target.Label, err)
				}
				measured = addFigures(measured, status, figures)
				status.Finished++
			}
		}
		for _, row := range measured {
			row.compare(p.Targets[0].Label)
		}
		rows = append(rows, measured...)
	}
	return rows, nil
}

// probe finds a wrong address, password or process before any time is spent.
func probe(t *trial) error {
	if _, err := t.target.usage(); err != nil {
		return err
	}
	return t.declare(func(declarer) {})
}

func (p *Plan) targetsOf(w Workload) []Target {
	return slices.DeleteFunc(slices.Clone(p.Targets), func(t Target) bool { return !w.Suits(t) })
}

// addFigures adds a trial's figures to its workload's rows.
func addFigures(rows []Row, s Status, figures []figure) []Row {
	for _, f := range figures {
		i := slices.IndexFunc(rows, func(r Row) bool { return r.Figure == f.name })
		if i < 0 {
			i = len(rows)
			rows = append(rows, Row{s.Workload, f.name, f.unit, map[string]Cell{}})
		}
		cell := rows[i].Cells[s.Target]
		cell.Rounds = append(cell.Rounds, f.value)
		cell.Median = median(cell.Rounds)
		rows[i].Cells[s.Target] = cell
	}
	return rows
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r Row) compare(first string) {
	for label, cell := range r.Cells {
		if base := r.Cells[first].Median; base > 0 && cell.Median > 0 {
			cell.Ratio = base / cell.Median
			r.Cells[label] = cell
		}
	}
}
