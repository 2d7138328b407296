package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type shovelCommands struct {
	Remote  remote        `embed:"" group:"Broker"`
	List    shovelList    `cmd:"" help:"List shovels, with their state, rate and last error."`
	Show    shovelShow    `cmd:"" help:"Print a shovel's keys."`
	Set     shovelSet     `cmd:"" help:"Make or replace a shovel."`
	Start   shovelStart   `cmd:"" help:"Start shovels that a restore has stopped."`
	Restart shovelRestart `cmd:"" help:"Make a shovel connect again now."`
	Delete  shovelDelete  `cmd:"" help:"Delete a shovel."`
}

type shovelList struct{}

func (*shovelList) Help() string { return "Example:\n  leveret shovel list" }

func (*shovelList) Run(r *remote) error {
	var s schema.Shovel
	return r.list(r.across("shovels"), &s, append([]column{
		{"VHOST", &s.VHost}, {"NAME", &s.Name}, {"FROM", &s.SourceURI}, {"TO", &s.TargetURI}, {"STATE", &s.State},
	}, linkColumns(&s.LinkFigures)...))
}

func linkColumns(f *schema.LinkFigures) []column {
	return []column{{"FLOW", &f.Blocked}, {"MOVED", &f.Forwarded}, {"RATE", &f.Rate.Rate}, {"PENDING", &f.Pending}, {"LAST-ERROR", &f.LastError}}
}

type shovelShow struct {
	Name string `arg:"" help:"The shovel."`
}

func (*shovelShow) Help() string { return "Example:\n  leveret shovel show orders" }

func (c *shovelShow) Run(r *remote) error {
	var p json.RawMessage
	if err := r.get(at("parameters", bridges.ComponentShovel, r.vhost(), c.Name), &p); err != nil {
		return err
	}
	return writeJSON(r.stdout, redactJSON(p), "  ")
}

var passwordInJSON = regexp.MustCompile(`(amqps?://[^:/"]*:)(?:[^"\\]|\\.)+@`)

// redactJSON is for RabbitMQ, which shows the passwords in its parameters.
func redactJSON(text json.RawMessage) json.RawMessage {
	return passwordInJSON.ReplaceAll(text, []byte("${1}"+bridges.Redacted+"@"))
}

type ownerFlag struct {
	Owner string `placeholder:"USER" help:"Whose rights it has in this broker, if not yours. Only for an administrator."`
}

type shovelSet struct {
	Name             string    `arg:"" help:"The shovel."`
	Keys             []pair    `arg:"" name:"key=value" sep:"none" help:"RabbitMQ's keys. A value that reads as JSON has that type."`
	SrcPasswordFile  string    `placeholder:"FILE" help:"A file whose one line is the password for src-uri."`
	DestPasswordFile string    `placeholder:"FILE" help:"A file whose one line is the password for dest-uri."`
	Owner            ownerFlag `embed:""`
}

func (*shovelSet) Help() string {
	return `A URI with no host, such as amqp:// or amqp:///shop, is this broker.

Examples:
  leveret shovel set retry src-uri=amqp:// src-queue=dead dest-uri=amqp:// dest-queue=orders src-delete-after=queue-length
  leveret shovel set orders src-uri=amqp:// src-queue=orders dest-uri=amqps://mover@hq.example.com dest-queue=orders \
      --dest-password-file mover.secret`
}

func (c *shovelSet) Run(r *remote) error {
	return r.setBridge(bridges.ComponentShovel, c.Name, c.Keys, c.Owner, map[string]string{"src-uri": c.SrcPasswordFile, "dest-uri": c.DestPasswordFile})
}

// setBridge takes the file of a password, or "", for each key that has URIs.
func (r *remote) setBridge(component, name string, keys []pair, owner ownerFlag, passwordFiles map[string]string) (err error) {
	value := object{}
	for _, p := range keys {
		value[p.name] = p.value
	}
	for key, file := range passwordFiles {
		if file == "" {
			continue
		}
		if value[key], err = withPassword(value[key], file); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return r.put(at("parameters", component, r.vhost(), name), schema.BridgeBody{Value: text, Owner: owner.Owner})
}

// withPassword adds one to a URI, or to each in a list.
func withPassword(value json.RawMessage, file string) (json.RawMessage, error) {
	password, err := readPassword(file)
	if err != nil {
		return nil, err
	}
	uris := make([]string, 1)
	isList := json.Unmarshal(value, &uris[0]) != nil
	if isList && json.Unmarshal(value, &uris) != nil {
		return nil, errors.New("it must be a URI, or a list of them")
	}
	for i, text := range uris {
		u, err := url.Parse(text)
		if err != nil || u.User.Username() == "" {
			return nil, errors.New("a password file needs a URI with a user, such as amqp://USER@HOST")
		}
		if _, has := u.User.Password(); has {
			return nil, errors.New("it has a password, and so has the file; keep one")
		}
		u.User = url.UserPassword(u.User.Username(), password)
		uris[i] = u.String()
	}
	if isList {
		return json.Marshal(uris)
	}
	return json.Marshal(uris[0])
}

// stoppedBridges chooses among the shovels or the upstreams that a restore has stopped.
type stoppedBridges struct {
	Name string `arg:"" optional:"" help:"Which one."`
	All  bool   `env:"-" help:"All that are stopped, in every virtual host unless --vhost names one."`
}

func (c stoppedBridges) start(r *remote, component, noun string) error {
	start := func(vhost, name string) error {
		return r.call(http.MethodPost, at("parameters", component, vhost, name, "start"), nil, nil)
	}
	if c.All == (c.Name != "") {
		return errors.New("give either a name or --all")
	}
	if !c.All {
		return start(r.vhost(), c.Name)
	}
	var all []schema.Parameter
	if err := r.get(r.parametersOf(component), &all); err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(p schema.Parameter) bool { return !p.Stopped })
	for _, p := range all {
		if err := start(p.VHost, p.Name); err != nil {
			return err
		}
	}
	return r.result(map[string]int{"started": len(all)}, "started %s", counted(len(all), noun))
}

type shovelStart struct {
	Which stoppedBridges `embed:""`
}

func (*shovelStart) Help() string {
	return `A restored broker's shovels to or from other brokers wait for this. Start them only once the original is gone.

Examples:
  leveret shovel start orders
  leveret shovel start --all`
}

func (c *shovelStart) Run(r *remote) error {
	return c.Which.start(r, bridges.ComponentShovel, "shovel")
}

type shovelRestart struct {
	Name string `arg:"" help:"The shovel."`
}

func (*shovelRestart) Help() string { return "Example:\n  leveret shovel restart orders" }

func (c *shovelRestart) Run(r *remote) error {
	return r.delete(at("shovels", "vhost", r.vhost(), c.Name, "restart"))
}

type shovelDelete struct {
	Name string `arg:"" help:"The shovel."`
}

func (*shovelDelete) Help() string { return "Example:\n  leveret shovel delete orders" }

func (c *shovelDelete) Run(r *remote) error {
	return r.delete(at("parameters", bridges.ComponentShovel, r.vhost(), c.Name))
}
