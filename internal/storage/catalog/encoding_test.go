package catalog

import (
	"encoding/hex"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// samples has each operation and table, with the bytes that logs on disk hold for it.
var samples = []struct {
	op      operation
	encoded string
}{
	{put{&VHost{300, "/"}}, "01 01 d804 012f"},
	{put{&Exchange{1, 2, "x", "t", true, false, true, []byte{}, 3, false, true}}, "01 02 02 04 0178 0174 01 00 01 01 06 00 01"},
	{put{&Queue{1, 2, "q", "k", "d", []byte{0xff}, 3, true, []byte{1}, []byte{2}, nil}}, "01 03 02 04 0171 016b 0164 02ff 06 01 0201 0202 00"},
	{put{&Binding{1, 2, 3, 0, "\x00", nil}}, "01 04 02 04 06 00 0100 00"},
	{put{&User{"u", "h", "t"}}, "01 05 0175 0168 0174"},
	{put{&Permission{"u", 1, "c", "w", "r"}}, "01 06 0175 02 0163 0177 0172"},
	{put{&TopicPermission{"u", 1, "x", "w", "r"}}, "01 07 0175 02 0178 0177 0172"},
	{put{&Parameter{1, "u", "c", "n", "v"}}, "01 08 02 0175 0163 016e 0176"},
	{put{&Event{1, 2, 3, 4, "a", "b", "c", "d", "e", "f", "g", 5, "h", "i"}}, "01 09 02 04 06 08 0161 0162 0163 0164 0165 0166 0167 0a 0168 0169"},
	{put{&AuditRecord{Event{Number: 1}, "a", 2, 3, true}}, "01 0a 02 00 00 00 00 00 00 00 00 00 00 00 00 00 0161 04 06 01"},
	{removeVHost(1), "02 02"},
	{removeExchange(1), "03 02"},
	{removeQueue(1), "04 02"},
	{removeBinding(1), "05 02"},
	{removeUser("u"), "06 0175"},
	{removePermission{"u", 1}, "07 0175 02"},
	{removeTopicPermission{"u", 1, "x"}, "08 0175 02 0178"},
	{removeParameter{1, "u", "c", "n", ""}, "09 02 0175 0163 016e"},
	{removeEventsBefore(1), "0a 02"},
	{setUnusedSince{1, 2}, "0b 02 04"},
	{clearUnusedSince{}, "0c"},
	{setClock{1, -1}, "0d 02 01"},
	{setProvisionalGuest(true), "0e 01"},
	{raiseCounters{1, 2}, "0f 02 04"},
	{removeAuditRecord(1), "10 02"},
}

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	check.OK(t, err)
	return b
}

func TestEncodingIsStable(t *testing.T) {
	sampled := map[byte]bool{}
	for _, sample := range samples {
		change, encoded := &Change{[]operation{sample.op}}, fromHex(t, "01"+sample.encoded)
		check.Equal(t, change.Append(nil), encoded)
		parsed, err := ParseChange(encoded)
		check.OK(t, err)
		sampled[encoded[1]] = true
		clear(encoded)
		check.Equal(t, parsed, change)
	}
	check.Equal(t, []int{len(sampled), len(samples)}, []int{1 + len(operationEncodings), len(newRows) + len(operationEncodings)})

	parsed, err := ParseChange((*Change)(nil).Append(nil))
	check.OK(t, err)
	check.Equal(t, parsed.Empty(), true)
}

func TestBadEncodingIsRefused(t *testing.T) {
	var all Change
	for _, sample := range samples {
		all.add(sample.op)
	}
	whole := all.Append(nil)
	check.OK(t, check.Err(ParseChange(whole)))
	for size := range whole {
		check.Mentions(t, check.Err(ParseChange(whole[:size])), "cut short")
	}
	for encoded, cause := range map[string]string{
		"01 00":                      "operation 0 is unknown",
		"01 01 63":                   "table 99 is unknown",
		"01 0e 02":                   "a flag is 2",
		"01 0c 0c 0c":                "2 bytes follow",
		"ffffffffffffffffff01 0c":    "cut short",
		"01 06 ffffffffffffffffff01": "cut short",
		"01 02 ffffffffffffffffff7f": "too large",
	} {
		check.Mentions(t, check.Err(ParseChange(fromHex(t, encoded))), cause)
	}
}

func TestEveryOperationAndTableHasACode(t *testing.T) {
	// No caller's Change can hold these.
	accounted := []string{"*Change", "createTables", "setRevision", "logFates", "*state", "*state1", "*exchange1", "*queue1"}
	for encodable := range codes {
		accounted = append(accounted, strings.Replace(encodable.String(), "catalog.", "", 1))
	}
	names, err := filepath.Glob("*.go")
	check.OK(t, err)
	var declared []string
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		check.OK(t, err)
		for _, declaration := range file.Decls {
			f, isFunc := declaration.(*ast.FuncDecl)
			if isFunc && f.Recv != nil && (f.Name.Name == "apply" || f.Name.Name == "columns") {
				declared = append(declared, types.ExprString(f.Recv.List[0].Type))
			}
		}
	}
	slices.Sort(declared)
	slices.Sort(accounted)
	check.Equal(t, declared, accounted)
}
