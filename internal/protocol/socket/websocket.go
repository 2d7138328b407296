package socket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// webBuffer is the size of the buffers that a WebSocket borrows while a message passes. It fills one TLS record.
const webBuffer = 16 << 10

var (
	webInputs  = sync.Pool{New: func() any { return new([webBuffer]byte) }}
	webOutputs = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, webBuffer) }}

	errTextMessage = errors.New("the client sent a WebSocket message as text, and its protocol has only binary ones")
)

// A webSocket turns a client's messages into one stream of input, and each Append into a message.
//
// A socket's reads time out and go on, which the library's cannot. So the library reads in a
// coroutine, which is paused where it would wait for the client or see an error of the connection.
type webSocket struct {
	conn *websocket.Conn
	wire *wire
	text bool // see [Upgrade]

	// The reader's.
	resume func() (error, bool)
	stop   func()
	ended  error // why the coroutine has returned
	closed bool
}

// A wire is the connection as the library sees it.
type wire struct {
	net.Conn

	// The reader's.
	pause func(error) bool // nil outside the coroutine
	into  []byte           // of the read that has resumed it
	got   int

	mu    sync.Mutex    // the reader writes too, to answer a ping
	batch *bufio.Writer // nil between chunks
}

func newWebSocket(conn *websocket.Conn, wire *wire, text bool) *webSocket {
	w := &webSocket{conn: conn, wire: wire, text: text}
	conn.SetReadLimit(-1) // no message is held whole, and the protocol bounds its own frames
	w.resume, w.stop = iter.Pull(func(pause func(error) bool) {
		wire.pause = pause
		defer func() { wire.pause = nil }()
		for w.ended == nil {
			w.ended = w.readMessage()
		}
		if websocket.CloseStatus(w.ended) != -1 {
			w.ended = io.EOF
		}
	})
	return w
}

// read is [net.Conn.Read]. It takes from as many messages as have arrived.
func (w *webSocket) read(b []byte) (int, error) {
	if w.closed {
		discard(w.wire.Conn)
		return 0, io.EOF
	}
	w.wire.into, w.wire.got = b, 0
	err, paused := w.resume()
	w.wire.into = nil
	switch {
	case w.wire.got > 0:
		return w.wire.got, nil
	case paused:
		return 0, err
	}
	return 0, w.ended
}

func (w *webSocket) readMessage() error {
	kind, message, err := w.conn.Reader(context.Background())
	switch {
	case err != nil:
		return err
	case kind == websocket.MessageText && !w.text:
		return errTextMessage
	}
	// The library holds on to its buffer across a pause, and the socket's may be replaced meanwhile.
	buffer := webInputs.Get().(*[webBuffer]byte)
	defer webInputs.Put(buffer)
	for {
		n, err := message.Read(buffer[:])
		whole := err == io.EOF
		if err != nil && !whole {
			return err
		}
		if err := w.wire.handOver(buffer[:n]); err != nil || whole {
			return err
		}
	}
}

func (w *wire) handOver(input []byte) error {
	for len(input) > 0 {
		if w.got == len(w.into) && !w.pause(nil) {
			return net.ErrClosed
		}
		n := copy(w.into[w.got:], input)
		w.got, input = w.got+n, input[n:]
	}
	return nil
}

// Read first lets the socket have what there is, since the client may be waiting for the answer to that.
func (w *wire) Read(b []byte) (int, error) {
	if w.pause == nil {
		return w.Conn.Read(b)
	}
	goesOn := w.got == 0 || w.pause(nil)
	for goesOn {
		n, err := w.Conn.Read(b)
		if n > 0 {
			return n, nil
		}
		goesOn = w.pause(err)
	}
	return 0, net.ErrClosed
}

func (w *wire) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.batch != nil {
		return w.batch.Write(b)
	}
	return w.Conn.Write(b)
}

// Close is how the library ends a write that waits. The connection is the socket's to close.
func (w *wire) Close() error { return w.SetWriteDeadline(longAgo) }

// gather makes the frames that write causes share their writes, which go through to.
func (w *wire) gather(to io.Writer, write func() error) (err error) {
	batch := webOutputs.Get().(*bufio.Writer)
	batch.Reset(to)
	w.mu.Lock()
	w.batch = batch
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.batch = nil
		if flushErr := batch.Flush(); err == nil {
			err = flushErr
		}
		batch.Reset(nil)
		webOutputs.Put(batch)
	}()
	return write()
}

// write sends a chunk's messages, through to.
func (w *webSocket) write(to io.Writer, c *chunk) error {
	return w.wire.gather(to, func() error {
		for parts := range c.messages() {
			if err := w.writeMessage(parts); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *webSocket) writeMessage(parts [][]byte) error {
	kind := websocket.MessageBinary
	if w.text && !slices.ContainsFunc(parts, func(part []byte) bool { return !utf8.Valid(part) }) {
		kind = websocket.MessageText
	}
	if len(parts) == 1 {
		return w.conn.Write(context.Background(), kind, parts[0])
	}
	message, err := w.conn.Writer(context.Background(), kind)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := message.Write(part); err != nil {
			return err
		}
	}
	return message.Close()
}

// close exchanges the frames that end a WebSocket, within the socket's deadline. All output has been sent.
func (w *webSocket) close() {
	if w == nil || w.closed {
		return
	}
	w.closed = true
	w.stop()
	status, reason := websocket.StatusNormalClosure, ""
	if errors.Is(w.ended, errTextMessage) {
		status, reason = websocket.StatusUnsupportedData, "this protocol has only binary messages"
	}
	_ = w.conn.Close(status, reason) // the peer is past telling
}
