package mqtt_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

// A scenario is a part of a file in testdata. It runs once for each version that it names, on a broker of its own:
//
//	== Its title
//	MQTT 3.1.1: 3.12.4-1    the statements of that specification that it checks, if any
//	MQTT 5:
//	limits {"Unacked": 5}   those of [spec.Limits] that are not the defaults
//
// Its other lines are for a [player].
type scenario struct {
	title      string
	statements map[string][]string // by version
	limits     spec.Limits
	lines      []string
}

func readLines(t *testing.T, path string) (lines []string) {
	text, err := os.ReadFile(path)
	check.OK(t, err)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func readScenarios(t *testing.T) (all []*scenario) {
	paths, err := filepath.Glob("testdata/*.txt")
	check.OK(t, err)
	for _, path := range paths {
		var s *scenario
		for _, line := range readLines(t, path) {
			switch first, rest, _ := strings.Cut(line, " "); first {
			case "==":
				s = &scenario{title: strings.TrimSuffix(filepath.Base(path), ".txt") + "/" + rest, statements: map[string][]string{}}
				all = append(all, s)
			case "MQTT":
				name, ids, _ := strings.Cut(rest, ":")
				s.statements[name] = append(s.statements[name], strings.Fields(ids)...)
			case "limits":
				check.OK(t, json.Unmarshal([]byte(rest), &s.limits))
			default:
				s.lines = append(s.lines, line)
			}
		}
	}
	return all
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, s := range readScenarios(t) {
		if len(s.statements) == 0 {
			t.Errorf("%s names no version", s.title)
		}
		for _, name := range slices.Sorted(maps.Keys(s.statements)) {
			t.Run(s.title+"/"+name, func(t *testing.T) {
				coretest.RunWith(t, s.limits, func(_ *testing.T, b *coretest.Broker) { play(b, versions[name], s.lines...) })
			})
		}
	}
}

// The tests that need real sockets are there.
const socketTests = "../../../tests/mqtt/*_test.go"

func TestEachStatementIsTestedOrSaysWhyNot(t *testing.T) {
	inScenario := map[string]string{}
	for _, s := range readScenarios(t) {
		for name, ids := range s.statements {
			for _, id := range ids {
				inScenario[name+" "+id] = s.title
			}
		}
	}
	paths, err := filepath.Glob(socketTests)
	check.OK(t, err)
	var elsewhere []string
	for _, path := range paths {
		elsewhere = append(elsewhere, readLines(t, path)...)
	}

	listed := map[string]int{}
	for _, line := range readLines(t, "testdata/statements.list") {
		fields := strings.Fields(line)
		id, verdict := fields[0]+" "+fields[1], strings.Join(fields[2:], " ")
		title := inScenario[id]
		test, byTest := strings.CutPrefix(verdict, "tested by ")
		switch {
		case verdict == "":
			t.Errorf("%s is neither tested nor explained", id)
		case verdict == "tested" && title == "":
			t.Errorf("%s is marked as tested, and no scenario names it", id)
		case verdict != "tested" && title != "":
			t.Errorf("%s is not marked as tested, and %q names it", id, title)
		case byTest && !slices.Contains(elsewhere, "func "+test+"(t *testing.T) {"):
			t.Errorf("%s is %s, which is not in %s", id, verdict, socketTests)
		}
		delete(inScenario, id)
		listed[fields[0]]++
	}
	for id, title := range inScenario {
		t.Errorf("%q names %s, which is no statement", title, id)
	}
	check.Equal(t, listed, map[string]int{"3.1.1": 141, "5": 251})
}
