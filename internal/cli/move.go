package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/schema"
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

func (c *queueMove) Run(r *remote) error {
	var before schema.Depths
	if err := r.get(at("queues", r.vhost(), c.Name), &before); err != nil {
		return err
	}
	total := before.Ready
	if c.Count > 0 {
		total = int(min(uint(total), c.Count))
	}
	sum, err := c.takeSteps(r, total)
	if err != nil && sum.Moved+sum.Stayed == 0 {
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
		return fmt.Errorf("%s stayed: %s", counted(sum.Stayed, "message"), whyStayed(sum.Stays))
	}
	return printErr
}

func whyStayed(s schema.Stays) string {
	if len(s.Reasons) <= 1 {
		return s.Reason
	}
	var reasons []string
	for _, r := range s.Reasons {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", r.Reason, r.Count))
	}
	return strings.Join(reasons, "; ")
}

func (c *queueMove) takeSteps(r *remote, total int) (sum schema.Moved, err error) {
	bar := progress{session: r.session}
	defer bar.end()
	uninterrupted := r.uninterrupted()
	for cursor := ""; ; {
		bar.show(sum.Moved+sum.Stayed, total)
		if r.ctx.Err() != nil {
			return sum, errInterrupted
		}
		var step schema.Moved
		count := pageSize(sum.Moved+sum.Stayed, c.Count)
		body := schema.MoveBody{To: c.To, ToOrigin: schema.Flag(c.ToOrigin), Count: schema.Integer(count), Cursor: cursor}
		err := uninterrupted.call(http.MethodPost, at("queues", r.vhost(), c.Name, "move"), body, &step)
		sum.Moved += step.Moved
		sum.Add(step.Stays)
		cursor = step.Next
		if cursor == "" || pageSize(sum.Moved+sum.Stayed, c.Count) == 0 {
			bar.show(sum.Moved+sum.Stayed, total)
			return sum, err
		}
	}
}
