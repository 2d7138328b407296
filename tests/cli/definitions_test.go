package cli_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	rabbitMQ3 = "../../internal/management/definitions/testdata/rabbitmq3.json"
	rabbitMQ4 = "../../internal/management/definitions/testdata/rabbitmq4.json"
)

func TestImport(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.fails("definitions import", rabbitMQ3).says("cannot carry over shovel 'drain'", "rabbitmq3.json: nothing was imported")
	s.fails("definitions import --json --dry-run", rabbitMQ3).says(`"what": "exchange 'odd' in vhost 'shop'"`)
	s.run("definitions import --dry-run --skip-refused", rabbitMQ3).says("would skip exchange 'odd'", "would import", "users 2")
	s.run("vhost list").lacks("shop")
	s.run("definitions import --skip-refused", rabbitMQ3).says("skipped exchange 'odd'")
	s.with("LEVERET_USER=élan", "LEVERET_PASSWORD=pä ss").run("queue list").says("shop log stream", "shop orders classic", "bounded")

	bad := s.file("\ufeff{\r\n\"queues\": [{\"name\": 1}]}")
	s.fails("definitions import", bad).says(bad + ": line 2, column 21: queues[0].name: expected a string, got number")
	s.reading("{").fails("definitions import -").says("standard input: line 1")
}

func TestExport(t *testing.T) {
	t.Parallel()
	from, to := open(t), open(t)
	from.run("definitions import", rabbitMQ4)
	file := filepath.Join(t.TempDir(), "definitions.json")
	from.reading(`{"users":[{"name":"new","password":"new-pw","tags":"monitoring"}]}`).run("definitions import -")
	from.run("definitions export", file).says("user 'new' needs a new password in RabbitMQ").lacks("'app'")
	info, err := os.Stat(file)
	check.OK(t, err)
	check.Equal(t, info.Mode().Perm(), 0o600)
	to.run("definitions import", file)
	check.Equal(t, to.run("definitions export").stdout, from.run("definitions export").stdout)
	to.run("queue list --user app --password app-pw").says("shop payments quorum")
	to.run("status --user new --password new-pw")

	to.reading(from.run("definitions export --vhost shop").stdout).run("definitions import - --vhost /")
	to.run("queue list").says("/ payments quorum")
}

func TestImportAtStart(t *testing.T) {
	t.Parallel()
	s := open(t, "--definitions", rabbitMQ3, "--skip-refused-definitions")
	s.fails("queue list").says("user 'guest' was refused")
	s.with("LEVERET_USER=élan", "LEVERET_PASSWORD=pä ss").run("queue list").says("shop orders")
	s.fails("serve --amqp 127.0.0.1:0 --native= --http= --data-dir", t.TempDir(), "--definitions", rabbitMQ3).
		says("--definitions: "+rabbitMQ3+": nothing was imported", "shovel 'drain'").lacks("listening")
}

func TestImportWarns(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.run("definitions import", s.file(`{"_comment":"x","exchanges":[{"name":"shards","vhost":"/","type":"x-consistent-hash"}]}`)).
		says("warning: member '_comment': ignored", "warning: exchange 'shards'", "drain its queues", "imported")
}

func TestImportByForm(t *testing.T) {
	t.Parallel()
	s := open(t)
	post := func(path, field string) int {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		part, err := form.CreateFormFile(field, "d.json")
		check.OK(t, err)
		check.OK(t, check.Err(io.WriteString(part, `{"queues":[{"name":"posted"}]}`)))
		check.OK(t, form.Close())
		response, err := http.Post("http://guest:guest@"+s.http+"/api/"+path, form.FormDataContentType(), &body)
		check.OK(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	check.Equal(t, post("definitions/%2F", "other"), http.StatusBadRequest)
	check.Equal(t, post("definitions/%2F?dry_run=true", "file"), http.StatusBadRequest)
	check.Equal(t, post("definitions-dry-run/%2F", "file"), http.StatusOK)
	s.run("queue list").lacks("posted")
	check.Equal(t, post("definitions/%2F", "file"), http.StatusNoContent)
	s.run("queue list").says("/ posted")
}
