package console

import (
	"cmp"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// movesPerRequest keeps each request of a long move short.
const movesPerRequest = 2

const moveIntro = "A message leaves only once it is in the other queue, so an interruption loses nothing."

func targetInput(vh *topology.VHost) input {
	return input{Name: "to", Label: "To queue", Choices: suggestQueues(vh), Help: "In the same virtual host."}
}

func originInput() input {
	return checkbox("origin", "Back to where they came from", "In place of one queue: each dead letter goes to the queue that it died in.", false)
}

func (v *visit) askMove() error {
	vh, q, err := v.findQueue()
	if err != nil {
		return err
	}
	waiting := q.Stats().Ready
	return v.showForm("queues", form{Title: "Move messages from", Subject: q.Name(), Back: v.queuePage(), Submit: "Move",
		Intro: moveIntro,
		Facts: []pair{{"Ready to move", plural(waiting, "message")}},
		Groups: fields(
			targetInput(vh),
			input{Name: "count", Label: "How many", Type: "number", Value: strconv.Itoa(waiting), Required: true, Help: "The first to be delivered go first."},
			originInput(),
		)})
}

// A moveState is how far a move has come.
type moveState struct {
	Moved, Stayed int
	Reasons       fault.Tally
	Cursor        string
}

func (v *visit) move() error {
	var s moveState
	vh, q, err := v.findQueue()
	number, countErr := wholeNumber("how many", v.get("count"))
	if err := cmp.Or(resume(v, &s), countErr); err != nil {
		return err
	} else if number < 1 {
		return invalid("there is nothing to move: how many must be at least 1")
	}
	wanted, finished := int(number), false
	if err == nil && !v.stopping() {
		err = v.as.Act(vh, func(c *session.Connection) error {
			for step := 0; !finished && (step < movesPerRequest || !v.partial()); step++ {
				did, err := c.In(vh).Move(topology.MoveSpec{From: q.Name(), To: v.get("to"), ToOrigin: v.checked("origin"),
					Count: min(wanted-s.Moved, topology.MaxPage), Cursor: s.Cursor})
				s.Moved, s.Stayed, s.Cursor = s.Moved+did.Moved, s.Stayed+did.Left, did.Next
				s.Reasons.Merge(did.Reasons)
				if err != nil {
					return err
				}
				finished = did.Next == "" || s.Moved >= wanted
			}
			return nil
		})
	}
	if finished && s.Stayed > 0 && !v.checked("origin") { // a queue that refused one was not offered the rest
		untried := max(min(wanted-s.Moved, q.Stats().Ready)-s.Stayed, 0)
		s.Stayed += untried
		s.Reasons.Add(s.Reasons.First(), untried)
	}
	r := result{verb: "Moved", wanted: wanted, done: s.Moved, stayed: s.Stayed, reasons: s.Reasons}
	if err == nil && !finished && !v.stopping() {
		return v.showProgress(nextStep(v, r.progress(), s))
	}
	return v.conclude(r, err, v.queuePage())
}
