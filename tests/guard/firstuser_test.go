package guard_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/cli/inspect"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/server"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/usertest"
)

const (
	someHash      = `"password_hash":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`
	withAnn       = `{"users":[{"name":"ann",` + someHash + `,"tags":"administrator"}]}`
	withApp       = `{"users":[{"name":"app",` + someHash + `,"tags":""}]}`
	withOwnGuest  = `{"users":[{"name":"guest",` + someHash + `,"tags":""}]}`
	withNoUsers   = `{"vhosts":[{"name":"v"}],"permissions":[{"user":"guest","vhost":"v","configure":"","write":"","read":""}]}`
	withARefusal  = `{"users":[{"name":"ann",` + someHash + `,"tags":"administrator"}],"queues":[{"name":"q","vhost":"missing"}]}`
	noDefinitions = ""
)

// A directory is a data directory that is started again and again.
type directory struct {
	t     *testing.T
	path  string
	admin string
	log   check.Log
}

func newDirectory(t *testing.T) *directory { return &directory{t: t, path: t.TempDir()} }

// start returns the users, and then the permissions as USER@VHOST.
func (d *directory) start(definitions string) (access string, err error) {
	config := server.Config{DataDir: d.path, Broker: broker.Config{
		FirstUser: admin.FirstUser{Name: d.admin, Password: d.admin}, Logger: slog.New(slog.NewTextHandler(&d.log, nil)),
	}}
	if definitions != noDefinitions {
		config.Definitions.Path = filepath.Join(d.t.TempDir(), "definitions.json")
		check.OK(d.t, os.WriteFile(config.Definitions.Path, []byte(definitions), 0o600))
	}
	n, err := server.Start(config)
	if err != nil {
		return "", err
	}
	stored, err := n.Broker.Admin.Access()
	check.OK(d.t, err)
	var words []string
	for _, u := range stored.Users {
		words = append(words, u.Name)
	}
	for _, p := range stored.Permissions {
		words = append(words, p.User+"@"+p.VHost)
	}
	check.Equal(d.t, n.Broker.Admin.HasUser("guest"), strings.Contains(strings.Join(words, " "), "guest"))
	return strings.Join(words, " "), n.Close()
}

func (d *directory) startsWith(definitions, want string) {
	d.t.Helper()
	access, err := d.start(definitions)
	check.OK(d.t, err)
	check.Equal(d.t, access, want)
}

func TestUsersOfTheFirstDefinitionsReplaceGuest(t *testing.T) {
	t.Parallel()
	for definitions, want := range map[string]string{withAnn: "ann", withApp: "app", withOwnGuest: "guest", withNoUsers: "guest guest@/ guest@v"} {
		d := newDirectory(t)
		d.startsWith(definitions, want)
		d.startsWith(noDefinitions, want)
		warned := strings.Contains(d.log.String(), "no user can manage this broker")
		check.Equal(t, warned, definitions == withApp || definitions == withOwnGuest)
	}
}

func TestGuestThatHasBeenInUseStays(t *testing.T) {
	t.Parallel()
	for _, first := range []string{noDefinitions, "{}"} {
		d := newDirectory(t)
		d.startsWith(first, "guest guest@/")
		d.startsWith(withAnn, "ann guest guest@/")
	}
}

func TestFirstStartThatFailsLeavesTheChoiceToTheNext(t *testing.T) {
	t.Parallel()
	for _, broken := range []string{"{", withARefusal} {
		for _, next := range []struct{ definitions, admin, want string }{
			{withAnn, "", "ann"}, {noDefinitions, "", "guest guest@/"}, {withApp, "ops", "app ops ops@/"},
		} {
			d := newDirectory(t)
			check.Mentions(t, check.Err(d.start(broken)), "definitions.json")
			d.admin = next.admin
			d.startsWith(next.definitions, next.want)
		}
	}
}

// The broker is closed where a kill would leave it: each step is one transaction.
func TestFirstStartThatEndsJustAfterItsImportLeavesNoGuest(t *testing.T) {
	t.Parallel()
	for want, step := range map[string]func(*broker.Broker) error{
		"app": func(b *broker.Broker) error { return usertest.Put(b, "app", "") },
		"":    func(b *broker.Broker) error { return b.Admin.FinishImport(true) }, // all of its users were skipped
	} {
		d := newDirectory(t)
		b, err := broker.Open(broker.Config{FS: d.disk(), Logger: slog.New(slog.DiscardHandler), FirstUser: admin.FirstUser{ImportFollows: true}})
		check.OK(t, err)
		check.OK(t, step(b))
		check.OK(t, b.Close())
		d.startsWith(noDefinitions, want)
	}
}

func (d *directory) disk() vfs.FS {
	disk, err := vfs.OpenDisk(d.path)
	check.OK(d.t, err)
	return disk
}

func TestRepairBringsNoGuestToABrokerWithItsOwnUsers(t *testing.T) {
	t.Parallel()
	d := newDirectory(t)
	d.startsWith(withAnn, "ann")
	check.OK(t, os.Remove(filepath.Join(d.path, "catalog.db")))
	report, err := inspect.Check(d.disk())
	check.OK(t, err)
	check.OK(t, check.Err(report.Repair()))
	d.startsWith(withAnn, "ann")
}

func TestUsersThatAreAllSkippedStillLeaveNoGuest(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "definitions.json")
	check.OK(t, os.WriteFile(file, []byte(`{"users":[{"name":"ann",`+someHash+`,"hashing_algorithm":"odd","tags":""}]}`), 0o600))
	n, err := server.Start(server.Config{DataDir: t.TempDir(), Definitions: server.Definitions{Path: file, SkipRefused: true}})
	check.OK(t, err)
	check.Equal(t, []bool{n.Broker.Admin.HasUser("ann"), n.Broker.Admin.HasUser("guest")}, []bool{false, false})
	check.OK(t, n.Close())
}
