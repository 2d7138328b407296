package history

import "time"

// Skip moves the history's time on, for a benchmark that cannot wait for days. It runs each tick that falls due through run.
func (r *Recorder) Skip(d time.Duration, run func(tick func())) {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := r.now() + d.Milliseconds()
	for r.due != 0 && r.due <= end {
		r.timer.Stop()
		r.lead += r.due - r.now()
		r.mu.Unlock()
		run(r.tick)
		r.mu.Lock()
	}
	r.lead += end - r.now()
}

// Hold keeps the timer from running ticks, so that only Skip does.
func (r *Recorder) Hold() { r.options.Background = func(func()) {} }

// UntilTick returns the time to the next tick, or to where one would be.
func (r *Recorder) UntilTick() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Duration(max(r.due, ceil(r.now()+1, tickEvery))-r.now()) * time.Millisecond
}
