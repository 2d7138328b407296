package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A Compression is how a sub-batch is packed.
type Compression uint8

// The compressions. RabbitMQ's Go and Java clients both write Snappy and LZ4 in their framed forms.
const (
	Uncompressed Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var compressionNames = [...]string{"uncompressed", "gzip", "Snappy", "LZ4", "Zstandard"}

// A Decompressor unpacks sub-batches for any number of goroutines. Only as many
// work at once as there are processors, since each needs up to 8 MiB for itself.
type Decompressor struct{ idle chan *decoders }

// decoders are each made at their first use.
type decoders struct {
	gzip   gzip.Reader
	snappy *snappy.Reader
	zstd   *zstd.Decoder
}

// NewDecompressor returns one that has allocated nothing yet.
func NewDecompressor() *Decompressor {
	d := &Decompressor{make(chan *decoders, runtime.GOMAXPROCS(0))}
	for range cap(d.idle) {
		d.idle <- new(decoders)
	}
	return d
}

var errLonger = errors.New("it is longer than that")

// Unpack returns the messages of a sub-batch, for [CutMessage]. It has checked that they are
// as many as the entry claims. It allocates e.Size bytes, which the caller has checked against a limit.
func (d *Decompressor) Unpack(e *Entry) ([]byte, error) {
	if int(e.Compression) >= len(compressionNames) {
		return nil, Errorf(PreconditionFailed, "a sub-batch has the unknown compression %d", e.Compression)
	}
	messages := e.Data
	if e.Compression != Uncompressed {
		decoders := <-d.idle
		defer func() { d.idle <- decoders }()
		var err error
		if messages, err = decoders.decompress(e); err != nil {
			return nil, Errorf(PreconditionFailed, "a sub-batch is not %d bytes in %s: %v", e.Size, compressionNames[e.Compression], err)
		}
	}
	count := 0
	for rest := messages; len(rest) > 0; count++ {
		var ok bool
		if _, rest, ok = CutMessage(rest); !ok {
			return nil, Errorf(PreconditionFailed, "a sub-batch ends in the middle of message %d", count+1)
		}
	}
	if count != e.Count || count == 0 {
		return nil, Errorf(PreconditionFailed, "a sub-batch claims %d messages, and has %d; it needs at least one", e.Count, count)
	}
	return messages, nil
}

func (d *decoders) decompress(e *Entry) (out []byte, err error) {
	out = make([]byte, e.Size)
	source := bytes.NewReader(e.Data)
	defer source.Reset(nil) // an idle decoder must not keep the frame
	switch e.Compression {
	case Gzip:
		if err := d.gzip.Reset(source); err != nil {
			return nil, err
		}
		return out, readExactly(&d.gzip, out)
	case Snappy:
		if d.snappy == nil {
			d.snappy = snappy.NewReader(nil)
		}
		d.snappy.Reset(source)
		return out, readExactly(d.snappy, out)
	case LZ4:
		r := lz4.NewReader(source)
		defer r.Reset(nil) // which gives its buffers back to the package's pool
		return out, readExactly(r, out)
	}
	if d.zstd == nil {
		// DecodeAll uses the output as its window, so the window that a frame asks for costs nothing.
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	out, err = d.zstd.DecodeAll(e.Data, out[:0])
	if err == nil && len(out) != e.Size {
		err = fmt.Errorf("it has %d", len(out))
	}
	return out, err
}

// readExactly reads on to the end, which is where a checksum is verified.
func readExactly(r io.Reader, into []byte) error {
	if _, err := io.ReadFull(r, into); err != nil {
		return err
	}
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return errLonger
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
