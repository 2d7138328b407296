package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A findAction is what becomes of the messages that a search finds.
type findAction struct {
	Save         string  `xor:"action" placeholder:"DIR" help:"Write each to HANDLE.body and HANDLE.json in a directory."`
	Delete       bool    `xor:"action" help:"Delete them, unacked ones too. They are not dead-lettered."`
	MoveTo       *string `xor:"action" placeholder:"QUEUE" help:"Move them to another queue."`
	MoveToOrigin bool    `xor:"action" help:"Move dead letters back to the queue that they last died in."`
	Republish    bool    `xor:"action" help:"Publish a copy of each, and leave it where it is."`
	ToExchange   *string `placeholder:"EXCHANGE" help:"Republish there, and not to each message's own exchange."`
	ToKey        *string `placeholder:"KEY" help:"Republish with this routing key."`
}

func (a *findAction) changes() bool {
	return a.Delete || a.MoveTo != nil || a.MoveToOrigin || a.Republish
}

func (a *findAction) check() error {
	if !a.Republish && (a.ToExchange != nil || a.ToKey != nil) {
		return errors.New("--to-exchange and --to-key are for --republish")
	}
	return nil
}

func (a *findAction) request(handles []string) (verb, done string, body any) {
	switch {
	case a.Delete:
		return "delete", "deleted", schema.Handles{Handles: handles}
	case a.Republish:
		return "republish", "republished", schema.RepublishHandles{Handles: handles, Exchange: a.ToExchange, Key: a.ToKey}
	}
	return "move", "moved", schema.MoveHandles{Handles: handles, To: *cmp.Or(a.MoveTo, new("")), ToOrigin: schema.Flag(a.MoveToOrigin)}
}

func (a *findAction) apply(r *remote, where messagesOf, handles []string) (err error) {
	schema.SortHandles(handles)
	bar, uninterrupted := progress{session: r.session}, r.uninterrupted()
	var sum schema.Handled
	for some := range slices.Chunk(handles, maxPage) {
		var step schema.Handled
		verb, _, body := a.request(some)
		err = uninterrupted.call(http.MethodPost, where.at(verb), body, &step)
		sum.Add(step)
		bar.show(sum.Done+sum.Gone+sum.Stayed, len(handles))
		if err == nil && r.ctx.Err() != nil {
			err = errInterrupted
		}
		if err != nil {
			break
		}
	}
	bar.clear()
	if err != nil && sum.Done+sum.Gone+sum.Stayed == 0 {
		return err
	}
	_, done, _ := a.request(nil)
	err = cmp.Or(err, r.result(sum, "%s %s", done, counted(sum.Done, "message")))
	switch {
	case err != nil:
		return err
	case sum.Stayed > 0:
		return fmt.Errorf("%s could not be %s: %s", counted(sum.Stayed, "message"), done, whyStayed(sum.Stays))
	case sum.Gone > 0:
		return fmt.Errorf("%s had left or changed state since the search; search again", counted(sum.Gone, "message"))
	}
	return nil
}

// uninterrupted is for the steps of a change. A signal lets the step finish, so that the counts are true.
func (r *remote) uninterrupted() *remote {
	steady := *r
	steady.session = &session{ctx: context.WithoutCancel(r.ctx), stdout: r.stdout, stderr: r.stderr}
	return &steady
}

func saveMessages(dir string, found []schema.FoundMessage, texts []json.RawMessage) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir) // the names come from the server
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // each file was closed
	for i, m := range found {
		var described bytes.Buffer
		body, err := bodyOf(&m.Message)
		err = cmp.Or(err, writeJSON(&described, texts[i], "  "))
		if err == nil {
			err = errors.Join(root.WriteFile(m.Handle+".body", body, 0o600), root.WriteFile(m.Handle+".json", described.Bytes(), 0o600))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
