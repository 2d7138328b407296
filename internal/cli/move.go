package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

type queueMove struct {
	Name     string `arg:"" help:"The queue that they are in."`
	To       string `required:"" xor:"target" placeholder:"QUEUE" help:"The queue that they go to. It must exist."`
	ToOrigin bool   `required:"" xor:"target" help:"Send each dead letter back to the queue that it last died in."`
	Count    uint   `short:"n" placeholder:"N" help:"Try only the first N."`
}

func (*queueMove) Help() string {
	return `Takes the messages that are ready when it starts, in order. One that cannot go stays where it was, and the
command fails. An interruption loses nothing; run it again to carry on.

Examples:
  leveret queue move orders --to orders-later --count 100
  leveret queue move dead-letters --to-origin`
}

// A movement is what one step did, or all of them.
type movement struct {
	Moved  int    `json:"moved"`
	Stayed int    `json:"stayed"`
	Reason string `json:"reason,omitempty"` // why the first stayed
	Next   string `json:"next_cursor,omitempty"`
}

func (c *queueMove) Run(r *remote) error {
	var before struct {
		Ready   int `json:"messages_ready"`
		Delayed int `json:"messages_delayed"`
		Unacked int `json:"messages_unacknowledged"`
	}
	if err := r.get(at("queues", r.vhost(), c.Name), &before); err != nil {
		return err
	}
	total := before.Ready
	if c.Count > 0 {
		total = int(min(uint(total), c.Count))
	}
	sum, err := c.takeSteps(r, total)
	if err != nil && sum == (movement{}) {
		return err
	}
	if err != nil || c.To != "" && sum.Stayed > 0 { // it ended early, so the rest were not tried
		sum.Stayed = max(sum.Stayed, total-sum.Moved)
	}
	if before.Delayed+before.Unacked > 0 {
		r.say("not ready, so not moved: %d delayed, %d unacked", before.Delayed, before.Unacked)
	}
	printErr := r.result(sum, "moved %s; %d stayed", counted(sum.Moved, "message"), sum.Stayed)
	switch {
	case err != nil:
		return fmt.Errorf("%w; none is lost, so run it again to move the rest", err)
	case sum.Stayed > 0:
		return fmt.Errorf("%s stayed: %s", counted(sum.Stayed, "message"), sum.Reason)
	}
	return printErr
}

func (c *queueMove) takeSteps(r *remote, total int) (sum movement, err error) {
	bar := progress{session: r.session}
	defer bar.end()
	// A signal lets the step finish, so that the counts are true.
	steady := *r
	steady.session = &session{context.WithoutCancel(r.ctx), r.stdout, r.stderr}
	for cursor := ""; ; {
		bar.show(sum.Moved+sum.Stayed, total)
		if r.ctx.Err() != nil {
			return sum, errInterrupted
		}
		var step movement
		err := steady.call(http.MethodPost, at("queues", r.vhost(), c.Name, "move"), struct {
			To       string `json:"to"`
			ToOrigin bool   `json:"to_origin"`
			Count    int    `json:"count"`
			Cursor   string `json:"cursor"`
		}{c.To, c.ToOrigin, pageSize(sum.Moved+sum.Stayed, c.Count), cursor}, &step)
		sum = movement{Moved: sum.Moved + step.Moved, Stayed: sum.Stayed + step.Stayed, Reason: cmp.Or(sum.Reason, step.Reason)}
		if cursor = step.Next; cursor == "" || pageSize(sum.Moved+sum.Stayed, c.Count) == 0 {
			bar.show(sum.Moved+sum.Stayed, total)
			return sum, err
		}
	}
}
