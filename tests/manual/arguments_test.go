package manual_test

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const argumentsPage = "docs/reference/arguments.md"

var (
	quoted = regexp.MustCompile("`([^`]+)`")

	// The code has no one list of these names, so they are found in its source:
	// by their prefix, by the name of their constant, or where a table is asked for them.
	namesInCode = []*regexp.Regexp{
		regexp.MustCompile(`"(x-[a-z-]+)"`),
		regexp.MustCompile(`\b(?:[aA]rg|[hH]eader)[A-Z]\w* += "([^"]+)"`),
		regexp.MustCompile(`\b(?:args|[aA]rguments|[hH]eaders)\.(?:Get|Text)\("([^"]+)"\)`),
	}
)

// A row is what the table says of one name.
type row struct{ on, valueType, policy string }

func readTable(t *testing.T) map[string]row {
	t.Helper()
	rows := map[string]row{}
	for line := range strings.Lines(read(t, argumentsPage)) {
		if cells := strings.Split(line, " | "); len(cells) == 5 {
			for _, name := range find(quoted, cells[0]) {
				rows[name] = row{cells[1], cells[2], cells[3]}
			}
		}
	}
	check.Equal(t, rows["x-expires"], row{"Queue", "integer", "operator"})
	return rows
}

// examples returns values that the row says are valid.
func (r row) examples() (values []field.Value) {
	for _, choice := range find(quoted, r.valueType) {
		values = append(values, field.String(choice))
	}
	switch {
	case values != nil:
		return values
	case r.valueType == "integer":
		return []field.Value{field.Int(1)}
	case strings.HasPrefix(r.valueType, "integer: "):
		least, _ := strconv.ParseInt(strings.Fields(r.valueType)[1], 10, 64) // a failure gives 0, which no range has
		return []field.Value{field.Int(least)}
	case r.valueType == "boolean":
		return []field.Value{field.Bool(true)}
	}
	return []field.Value{field.String("text")}
}

func policyKey(name string) string { return strings.TrimPrefix(name, "x-") }

// knownNames returns the arguments, policy keys and headers in the broker's source, each with a file that has it.
func knownNames(t *testing.T) map[string]string {
	t.Helper()
	sources := readAll(t, "internal/core", ".go")
	maps.Copy(sources, readAll(t, "internal/base", ".go"))
	names := map[string]string{}
	for file, source := range sources {
		if strings.HasSuffix(file, "_test.go") || strings.Contains(file, "/amqp10/") { // whose names are AMQP 1.0's annotations
			continue
		}
		for _, pattern := range namesInCode {
			for _, name := range captures(pattern.FindAllStringSubmatch(source, -1)) {
				names[name] = file
			}
		}
	}
	delete(names, spec.DelayedType) // these three are types of exchange
	delete(names, string(route.ConsistentHash))
	delete(names, string(route.FederationUpstream))
	delete(names, "x-gzip") // a content encoding
	return names
}

// sameName allows for a policy key's missing "x-", and for a prefix that the code completes, such as "x-last-death-".
func sameName(inCode, inTable string) bool {
	return inCode == inTable || policyKey(inCode) == inTable || strings.HasSuffix(inCode, "-") && strings.HasPrefix(inTable, inCode)
}

func TestTableHasTheNamesThatTheCodeHas(t *testing.T) {
	rows := readTable(t)
	unknown := maps.Clone(rows)
	for inCode, file := range knownNames(t) {
		listed := false
		for inTable := range rows {
			if sameName(inCode, inTable) {
				listed = true
				delete(unknown, inTable)
			}
		}
		if !listed {
			t.Errorf("%s has %q, which %s lacks", file, inCode, argumentsPage)
		}
	}
	for name := range unknown {
		t.Errorf("%s has %q, which the code lacks", argumentsPage, name)
	}
}

func TestTableSaysWhatPoliciesTake(t *testing.T) {
	for name, r := range readTable(t) {
		for _, value := range r.examples() {
			got := "no"
			if spec.CheckPolicyKey(policyKey(name), value, true) == nil {
				got = "operator"
			} else if spec.CheckPolicyKey(policyKey(name), value, false) == nil {
				got = "yes"
			}
			if got != r.policy {
				t.Errorf("%s = %v: the column Policy says %q, and the code %q", name, value, r.policy, got)
			}
		}
	}
}

func TestTableHasTheTypesThatTextIsConvertedTo(t *testing.T) {
	for name, r := range readTable(t) {
		if strings.HasPrefix(r.on, "Header") || strings.HasSuffix(r.on, "only in a policy") {
			continue // only arguments are sent as text
		}
		converted, err := spec.TypedArguments(map[string]string{name: "1"}) // which reads as each type
		check.OK(t, err)
		got, _ := converted.Get(name)
		if want := r.examples()[0]; got.Type != want.Type {
			t.Errorf("%s is converted to %s, and the table says %s", name, got.TypeName(), r.valueType)
		}
	}
}
