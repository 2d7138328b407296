package cli_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const briefly = "bench --duration 10ms --rounds 1 --backlog 200 --connections 3 "

func TestBenchRunsEveryWorkloadOverBothProtocols(t *testing.T) {
	t.Parallel()
	server := binary.Serve(t, t.TempDir())
	line := briefly + "--json a=" + server.URL + " n=leveret://" + server.AwaitNative()
	want := strings.Fields("stream work commit spread large fanout topic ping churn backlog mixed tail replay")
	if runtime.GOOS == "linux" {
		line, want = line+" --pid a="+strconv.Itoa(server.PID()), append(want, "idle")
	}
	var report struct {
		Targets []string
		Figures []struct {
			Workload, Unit string
			Targets        map[string]struct{ Median, Ratio float64 }
		}
	}
	check.OK(t, json.Unmarshal([]byte(shell{t: t}.run(line).stdout), &report))
	check.Equal(t, report.Targets, []string{"a", "n"})
	var ran []string
	for _, f := range report.Figures {
		ran = append(ran, f.Workload)
		if a, n := f.Targets["a"], f.Targets["n"]; f.Unit == "/s" && (n.Median <= 0 || n.Ratio != a.Median/n.Median) {
			t.Errorf("%+v", f)
		}
	}
	check.Equal(t, slices.Compact(ran), want)
}

func TestBenchPrintsATableWithoutPasswords(t *testing.T) {
	t.Parallel()
	s := open(t).with("LEVERET_JSON=true", "LEVERET_ROUNDS=x")
	s.reading("hunter2").run("user declare ann")
	url := "amqp://ann:hunter2@" + s.amqp
	s.fails(briefly+url).says(s.amqp, "ann").lacks("hunter2")
	s.run("permission set ann --configure ^leveret-bench --read ^leveret-bench --write ^(leveret-bench|amq.default)")
	s.run(briefly+url+" q="+url+" --quorum q --persistent --confirm 5 --rate 1000 --size 1KiB").
		says("WORKLOAD FIGURE UNIT amqp://"+s.amqp+" q RATIO", "custom rate /s", "custom confirm p99 us").lacks("hunter2")
	s.run("permission set ann --read .* --write .*")
	s.fails(briefly+url).says("ACCESS_REFUSED").lacks("hunter2", "could not be removed")
	for _, mistake := range []string{
		"http://ann:hunter2@host", "ann:hunter2=x@host", "amqp://ann:hunter2/x@host", url + " " + url,
		url + " --quorum " + url, url + " --pid " + url, url + " --workload " + url, url + " --rate " + url,
	} {
		s.exits(2, "bench "+mistake).lacks("hunter2")
	}
}

func TestBenchRefusesWhatItCannotRun(t *testing.T) {
	t.Parallel()
	s := open(t)
	for flags, want := range map[string]string{
		"--workload fast":            "there are stream, work",
		"--workload idle":            "needs --pid",
		"--workload ping --size 100": "not both",
		"--size 15":                  "from 16 bytes",
		"--queues 0":                 "--queues must be from 1",
		"--queues 2 --consumers 1":   "each queue needs",
		"--prefetch 65536":           "to 65535",
		"--rounds 0":                 "--rounds must be from 1",
		"--quorum other":             "--quorum takes the label",
	} {
		s.exits(2, "bench "+s.amqpURL()+" "+flags).says(want)
	}
}

func TestBenchPrintsIntervalsAndClearsUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	s := open(t)
	cmd := s.command("bench q=" + s.amqpURL() + " --quorum q --rate 100 --duration 1h --interval 20ms")
	stderr, err := cmd.StderrPipe()
	check.OK(t, err)
	check.OK(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); !strings.Contains(lines.Text(), "delivered/s") || strings.Contains(lines.Text(), " 0 delivered/s"); {
		if !lines.Scan() {
			t.Fatal("no interval had deliveries")
		}
	}
	s.run("queue list").says("leveret-bench.", "quorum")
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(stderr)
	check.OK(t, err)
	check.Mentions(t, cmd.Wait(), "exit status 1")
	outcome{t: t, stderr: string(rest)}.says("custom on q: interrupt")
	s.run("queue list").lacks("leveret-bench.")
}
