package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func frameOf(t testing.TB, b []byte) Frame {
	t.Helper()
	f, size, err := ParseFrame(b, len(b))
	if err != nil || size != len(b) {
		t.Fatalf("%x is a frame of %d bytes: %v", b, size, err)
	}
	return f
}

// examples are frames without their size, as RabbitMQ's description of the protocol has them.
var examples = []struct {
	command Command
	hex     string
}{
	{&DeclarePublisher{1, "p", "s"}, "0001 0001 00000007 01 0001 70 0001 73"},
	{&PublishConfirm{1, []uint64{2}}, "0003 0001 01 00000001 0000000000000002"},
	{&PublishError{1, []Failure{{2, PublisherDoesNotExist}}}, "0004 0001 01 00000001 0000000000000002 0012"},
	{&Subscribe{1, "s", Start{AtOffset, 5}, 2, []Property{{"a", "b"}}}, "0007 0001 00000007 01 0001 73 0004 0000000000000005 0002 00000001 0001 61 0001 62"},
	{&CreditResponse{SubscriptionDoesNotExist, 1}, "8009 0001 0004 01"},
	{&StoreOffset{"c", "s", 3}, "000a 0001 0001 63 0001 73 0000000000000003"},
	{&NumberResponse{KeyQueryOffset, NoOffset, 0}, "800b 0001 00000007 0013 0000000000000000"},
	{
		&MetadataResponse{[]Node{{0, "h", 5552}}, []StreamMetadata{{"s", StreamDoesNotExist, NoNode, nil}}},
		"800f 0001 00000007 00000001 0000 0001 68 000015b0 00000001 0001 73 0002 ffff 00000000",
	},
	{&SASLAuthenticate{"PLAIN", "x"}, "0013 0001 00000007 0005 504c41494e 00000001 78"},
	{&Tune{1 << 20, 60}, "0014 0001 00100000 0000003c"},
	{&ConsumerUpdate{1, true}, "001a 0001 00000007 01 01"},
	{&StreamStatsResponse{OK, []Stat{{"a", -1}}}, "801c 0001 00000007 0001 00000001 0001 61 ffffffffffffffff"},
	{&CreateSuperStream{"x", []string{"a"}, []string{"0"}, nil}, "001d 0001 00000007 0001 78 00000001 0001 61 00000001 0001 30 00000000"},
}

func TestCommands(t *testing.T) {
	for _, e := range examples {
		b := Append(nil, 7, e.command)
		if got, want := hex.EncodeToString(b[PrefixSize:]), strings.ReplaceAll(e.hex, " ", ""); got != want {
			t.Errorf("%s is\n%s, not\n%s", e.command.Key(), got, want)
		}
		f := frameOf(t, b)
		if got, _, err := Decode(f); err != nil || !reflect.DeepEqual(got, e.command) {
			t.Errorf("%s came back as %+v: %v", f.Key, got, err)
		}
		f.Payload = f.Payload[:len(f.Payload)-1]
		if _, _, err := Decode(f); err == nil {
			t.Errorf("%s was decoded without its last byte", f.Key)
		}
	}
}

func TestEachKeyHasItsOwnCommand(t *testing.T) {
	for key, d := range descriptions {
		if d.request != nil && d.request().Key() != Key(key) {
			t.Errorf("%s has the command of %s", Key(key), d.request().Key())
		}
		if d.response != nil && d.response(Key(key)).Key().Response() != Key(key).Response() {
			t.Errorf("%s has the response of another", Key(key))
		}
	}
}

func TestDeliver(t *testing.T) {
	for version := uint16(1); version <= 2; version++ {
		sent := Deliver{Version: version, Subscription: 3, Committed: uint64(9 * (version - 1)), Time: 5, Offset: 7, Count: 2}
		b := AppendDeliver(nil, &sent, func(b []byte, i int) []byte { return append(b, "ab"[i]) })
		got, entries, err := ParseDeliver(frameOf(t, b))
		if err != nil || got != sent || string(entries) != "\x00\x00\x00\x01a\x00\x00\x00\x01b" {
			t.Errorf("got %+v with %q: %v", got, entries, err)
		}
		b[len(b)-1]++
		if _, _, err := ParseDeliver(frameOf(t, b)); err == nil {
			t.Error("a changed chunk passed its CRC")
		}
	}
}

// batchOf packs messages as the Go client does.
func batchOf(t testing.TB, compression Compression, messages ...[]byte) Entry {
	var plain []byte
	for _, m := range messages {
		plain = append(be.AppendUint32(plain, uint32(len(m))), m...)
	}
	e := Entry{Batch: true, Compression: compression, Count: len(messages), Size: len(plain), Data: plain}
	var packed bytes.Buffer
	var w io.WriteCloser
	switch compression {
	case Uncompressed:
		return e
	case Gzip:
		w = gzip.NewWriter(&packed)
	case Snappy:
		w = snappy.NewBufferedWriter(&packed)
	case LZ4:
		w = lz4.NewWriter(&packed)
	case Zstd:
		w, _ = zstd.NewWriter(&packed)
	}
	_, err := w.Write(plain)
	check.OK(t, errors.Join(err, w.Close()))
	e.Data = packed.Bytes()
	return e
}

func TestUnpack(t *testing.T) {
	d := NewDecompressor()
	for compression := range Zstd + 1 {
		good := batchOf(t, compression, []byte("one"), nil)
		faults := map[string]func(*Entry){
			"another count": func(e *Entry) { e.Count++ },
			"no last byte":  func(e *Entry) { e.Data = e.Data[:len(e.Data)-1] },
			"a new kind":    func(e *Entry) { e.Compression = 7 },
		}
		if compression != Uncompressed {
			faults["a larger size"] = func(e *Entry) { e.Size++ }
			faults["a smaller size"] = func(e *Entry) { e.Size, e.Count = 7, 1 }
		}
		for name, spoil := range faults {
			bad := good
			spoil(&bad)
			if _, err := d.Unpack(&bad); err == nil {
				t.Errorf("%s with %s was unpacked", compressionNames[compression], name)
			}
		}
		if got, err := d.Unpack(&good); err != nil || string(got) != "\x00\x00\x00\x03one\x00\x00\x00\x00" {
			t.Errorf("%s became %q: %v", compressionNames[compression], got, err)
		}
	}
}

func TestABatchCannotExpandPastTheSizeThatItClaims(t *testing.T) {
	d, zeros := NewDecompressor(), make([]byte, 32<<20)
	for compression := Gzip; compression <= Zstd; compression++ {
		bomb := batchOf(t, compression, zeros)
		bomb.Size = 1000
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := d.Unpack(&bomb)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 13<<20 {
			t.Errorf("%s took %d bytes: %v", compressionNames[compression], used, err)
		}
	}
}

func FuzzFrame(f *testing.F) {
	for _, e := range examples {
		f.Add(Append(nil, 7, e.command))
	}
	for compression := range Zstd + 1 {
		var p PublishBuilder
		batch := batchOf(f, compression, []byte("one"), []byte("two"))
		f.Add(p.End(p.Add(p.Add(p.Begin(nil, 1), &Entry{Data: []byte("m")}), &batch)))
	}
	f.Add([]byte("\x00\x00\x00\x19\x00\x02\x00\x02\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01\x00\x01f\x00\x00\x00\x01m"))
	f.Add(AppendDeliver(nil, &Deliver{Version: 2, Count: 1}, func(b []byte, _ int) []byte { return append(b, 'm') }))
	d := NewDecompressor()
	f.Fuzz(func(t *testing.T, input []byte) {
		frame, size, err := ParseFrame(input, 1<<14)
		if err != nil || size > len(input) {
			return
		}
		switch frame.Key {
		case KeyPublish:
			checkPublish(t, d, frame)
		case KeyDeliver:
			if _, entries, err := ParseDeliver(frame); err == nil && len(entries) > len(frame.Payload)-chunkHeaderSize {
				t.Fatal("the entries overlap the header")
			}
		default:
			command, correlation, err := Decode(frame)
			if err != nil {
				return
			}
			again, same, err := Decode(frameOf(t, Append(nil, correlation, command)))
			if err != nil || same != correlation || !reflect.DeepEqual(again, command) {
				t.Fatalf("%+v came back as %+v: %v", command, again, err)
			}
		}
	})
}

func checkPublish(t *testing.T, d *Decompressor, frame Frame) {
	p, err := ParsePublish(frame)
	if err != nil {
		return
	}
	messages, _, err := p.Check()
	if err != nil {
		return
	}
	for e := new(Entry); p.Next(e); messages -= int64(e.Count) {
		if e.Batch && e.Size <= 1<<16 {
			if unpacked, err := d.Unpack(e); err == nil && len(unpacked) != e.Size {
				t.Fatalf("a batch of %d bytes became %d", e.Size, len(unpacked))
			}
		}
	}
	if messages != 0 || len(p.Entries) > 0 {
		t.Fatalf("%d messages and %d bytes are left over", messages, len(p.Entries))
	}
}
