package cli

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/testkit/memberstest"
)

// wantRun takes any white space in the output for one blank.
func wantRun(t *testing.T, status int, line string, says ...string) {
	t.Helper()
	var out bytes.Buffer
	got := run(&session{ctx: t.Context(), stdout: &out, stderr: &out}, strings.Fields(line))
	if got != status {
		t.Fatalf("%s: got status %d, want %d\n%s", line, got, status, &out)
	}
	for _, part := range says {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), part) {
			t.Fatalf("%s: no %q in\n%s", line, part, &out)
		}
	}
}

// serveFake points the commands at a cluster. After each transfer, it cuts off the next requests, as a handover does.
func serveFake(t *testing.T, size int) *memberstest.Cluster {
	cluster := memberstest.New(size)
	handler := api.Handler(cluster.Open(t), api.Config{Metrics: http.NotFoundHandler()})
	var outage atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if outage.Add(-1) >= 0 {
			panic(http.ErrAbortHandler)
		}
		if r.Method == http.MethodPost {
			outage.Store(3)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("LEVERET_URL", server.URL)
	return cluster
}

func TestBothStatusCommandsShowRolesTermAndLag(t *testing.T) {
	serveFake(t, 3).Stop("n2")
	t.Setenv("LEVERET_JSON", "true") // which client commands do not read
	const problems = "Problem n2: offline Problem no voter is spare: a majority is 2 of 3, with 2 ready"
	wantRun(t, 0, "cluster status", "n0 host0.invalid:7888 leader ready 0 1.2.3", "n2 host2.invalid:7888 follower offline 7", "Term 4", "Spare voters 0", problems)
	wantRun(t, 0, "cluster status --json", `"leader": "n0"`, `"problem": "offline", "lag": 7`)
	wantRun(t, 0, "status", "Term 4 Member n0 leader, ready, lag 0", "Member n2 follower, offline, lag 7", problems)
	wantRun(t, 0, "status --json", `"spare_voters": 0`)
}

func TestAddSaysWhatToRunNext(t *testing.T) {
	serveFake(t, 1)
	wantRun(t, 0, "cluster add n1=[::1]:7888", "leveret serve --node n1 --peers n0=host0.invalid:7888,n1=[::1]:7888 --cluster-secret-file")
	wantRun(t, 0, "cluster add n2=b:1 --json", `"peers": "n0=host0.invalid:7888,n1=[::1]:7888,n2=b:1"`)
	wantRun(t, 1, "cluster add n2=b:1", "n2 is a member already")
	wantRun(t, 1, "cluster add n3", "'n3' is not NAME=HOST:PORT")
}

func TestTransferWaitsForTheNewLeaderAndSaysIfItIsAnother(t *testing.T) {
	cluster := serveFake(t, 3)
	wantRun(t, 0, "cluster transfer n2", "n2 is the leader, in term 5")
	wantRun(t, 0, "cluster transfer n2", "n2 is the leader already, in term 5")
	wantRun(t, 0, "cluster transfer --json", `"leader": "n0"`)

	cluster.Elect = func(string) string { return "n2" }
	wantRun(t, 1, "cluster transfer n1", "n1 did not take over: n2 was elected instead")
	wantRun(t, 1, "cluster transfer", "n0 did not take over: n2 was elected instead")
	cluster.Elect = func(string) string { return "" }
	wantRun(t, 1, "cluster transfer n1 --timeout 1s", "the handover to n1 began, but no new leader served within 1s")
}

func TestRemovingTheLeaderTransfersFirst(t *testing.T) {
	serveFake(t, 2)
	wantRun(t, 1, "cluster remove n9", "no member n9")
	wantRun(t, 0, "cluster remove n0", "has handed over to n1", "removed n0")
	wantRun(t, 1, "cluster remove n1", "n1 is the leader, and was not removed: no such follower is ready")
}
