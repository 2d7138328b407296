// Package readers_test checks what the metrics, the API and the console cost a broker
// when many clients ask at once and read slowly. It counts bytes of the whole process,
// so its tests do not run in parallel.
package readers_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/console"
	"github.com/leveret-mq/leveret/internal/management/metrics"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim/simsql"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/readertest"
)

const (
	queues      = 2000
	memoryLimit = 64 << 20
	answerLimit = memoryLimit / 32
)

// A site is a broker with its HTTP handler, and no sockets.
type site struct {
	handler http.Handler
	cookie  *http.Cookie
}

// open gives each queue a binding, an exchange and series of its own.
func open(t *testing.T) *site {
	disk := sim.New()
	t.Cleanup(func() { check.OK(t, disk.Close()) }) // or its bytes would count toward the next broker's memory
	b, err := broker.Open(broker.Config{FS: simsql.On(disk), Logger: slog.New(slog.DiscardHandler), Limits: spec.Limits{Memory: memoryLimit}})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, b.Close()) })
	var d admin.Definitions
	for i := range queues {
		name := fmt.Sprintf("orders.%04d", i)
		d.Queues = append(d.Queues, admin.In[spec.Queue]{VHost: "/", Spec: spec.Queue{Name: name}})
		d.Exchanges = append(d.Exchanges, admin.In[spec.Exchange]{VHost: "/", Spec: spec.Exchange{Name: name, Type: "direct"}})
		d.Bindings = append(d.Bindings, admin.In[spec.Binding]{VHost: "/", Spec: spec.Binding{Source: "amq.direct", Destination: name, Key: name}})
	}
	check.OK(t, b.Admin.Define(&d))
	journal := metrics.NewJournal()
	management := api.Handler(b, api.Config{Metrics: metrics.Handler(b, journal, true)})
	s := &site{handler: console.Handler(b, management, console.Config{SyncLatency: journal.Latency})}

	signIn, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/console/sign-in", strings.NewReader("user=guest&password=guest")), httptest.NewRecorder()
	signIn.RemoteAddr = "127.0.0.1:1"
	signIn.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	s.handler.ServeHTTP(w, signIn)
	s.cookie, err = http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	check.OK(t, err)
	return s
}

// get returns when the client has read all, or was cut off.
func (s *site) get(ctx context.Context, path string, pause time.Duration) (client *readertest.Reader) {
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	r.RemoteAddr = "127.0.0.1:1"
	r.SetBasicAuth("guest", "guest")
	r.AddCookie(s.cookie)
	r.Header.Set("Accept-Encoding", "gzip")
	defer func() {
		if p := recover(); p != nil && p != any(http.ErrAbortHandler) {
			panic(p)
		}
	}()
	client = readertest.New(pause)
	s.handler.ServeHTTP(client, r)
	return client
}

func memory() (live, allocated int) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc), int(m.TotalAlloc)
}

func TestAScrapeAllocatesLittleForEachQueue(t *testing.T) {
	s := open(t)
	_, before := memory()
	check.Equal(t, s.get(t.Context(), "/metrics", 0).Status, http.StatusOK)
	_, after := memory()
	const fixed, each = 2 << 20, 150 // most of the first is gzip's
	if after-before > fixed+each*queues {
		t.Errorf("a scrape of %d queues allocated %d bytes", queues, after-before)
	}
}

func TestClientsThatDoNotReadHoldBoundedMemoryAndNoHealthCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		for path, clients := range map[string]int{
			"/metrics": 20, "/metrics/per-object": 4, "/api/queues": 80, "/api/exchanges": 80, "/api/bindings": 20, "/api/definitions": 20,
			"/api/exchanges/%2F/amq.direct/bindings/source": 20, "/console/definitions/export": 20,
			"/console/queues": 80, "/console/exchange?vhost=%2F&name=amq.direct": 80,
		} {
			whole := s.get(t.Context(), path, 0)
			check.Equal(t, whole.Status, http.StatusOK)
			before, _ := memory()
			ctx, hangUp := context.WithCancel(t.Context())
			var stalled sync.WaitGroup
			for range clients {
				stalled.Go(func() { s.get(ctx, path, readertest.Stalled) })
			}
			synctest.Wait()
			const perRequest = 4 << 10 // its headers and its context
			if live, _ := memory(); live-before > answerLimit+clients*perRequest {
				t.Errorf("%s: %d clients hold %d bytes", path, clients, live-before)
			}

			began := time.Now() // which is simulated, and moves only while all wait
			for _, probe := range []string{"/healthz", "/readyz", "/api/health/checks/alarms", "/api/aliveness-test/%2F"} {
				check.Equal(t, s.get(t.Context(), probe, 0).Status, http.StatusOK)
			}
			check.Equal(t, time.Since(began), 0)
			hangUp()
			stalled.Wait()
		}
	})
}
