package mqtt_test

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/mqtt"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A client is one connection of a scenario. Whatever the scenario says, it checks that no packet
// is over its Maximum Packet Size, and that no delivery has a packet id that is still in use.
type client struct {
	*player
	name      string
	conn      net.Conn
	unsent    []byte
	writes    chan []byte
	writeSize int

	output    check.Log
	decoded   int      // bytes of the output
	unread    []string // packets that no line has spoken of yet
	closed    atomic.Bool
	ended     bool // the scenario knows that
	maxPacket int
	inUse     map[string]bool
}

// A farEnd lets guest sign in. Its client hangs up as soon as the broker's output ends.
type farEnd struct {
	net.Conn
	port int
}

func (farEnd) RemoteAddr() net.Addr  { return &net.TCPAddr{IP: net.IPv6loopback} }
func (e farEnd) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.IPv6loopback, Port: e.port} }
func (e farEnd) CloseWrite() error   { return e.Close() }

func (p *player) dial(name string, port int) *client {
	if old := p.clients[name]; old != nil && !old.ended {
		panic(name + " is still connected")
	}
	near, far := net.Pipe()
	c := &client{player: p, name: name, conn: near, writes: make(chan []byte, 100), inUse: map[string]bool{}}
	p.clients[name] = c
	done := make(chan struct{})
	p.running.Go(func() { p.driver.ServeConn(p.ctx, farEnd{far, cmp.Or(port, 1883)}, mqtt.Protocol(p.broker.Broker)) })
	p.running.Go(func() {
		_, _ = io.Copy(&c.output, near) // which ends with either side's close
		c.closed.Store(true)
		close(done)
	})
	p.running.Go(func() { // apart from the player, since the broker may not be reading
		for {
			select {
			case input := <-c.writes:
				for part := range slices.Chunk(input, cmp.Or(c.writeSize, len(input))) {
					_, _ = near.Write(part) // the scenario says if the broker hangs up
				}
			case <-done:
				return
			}
		}
	})
	return c
}

// act plays what follows the client's name:
//
//	> PACKET                     it sends this; consecutive lines go in one write
//	< PACKET                     the broker has sent this next
//	<~ PACKET                    the same, but perhaps after others that the next lines name
//	quiet                        the broker has sent nothing more
//	closed CODE "text"           the broker hangs up, in MQTT 5 after a DISCONNECT if there is a code
//	refused CODE "text"          the same, after a CONNACK
//	dials, trickles, hangs up    the second makes it send one byte in each write
//
// These stand for whole exchanges, with the words of their first packets:
//
//	connects, resumes            the first gets a new session, and the second has asked for a lasting one and finds it
//	subscribes, unsubscribes     to one filter
//	publishes, gets              a message
//	leaves                       with a DISCONNECT
func (c *client) act(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	switch verb {
	case "dials":
	case "trickles":
		c.writeSize = 1
	case ">":
		c.send(rest)
	case "<":
		c.expect(rest)
	case "<~":
		c.expectAmong(rest)
	case "quiet":
		c.settle()
		c.expectSilence()
	case "closed":
		c.isClosed(rest)
	case "refused":
		c.isRefused(rest)
	case "hangs":
		c.act("quiet")
		c.conn.Close()
		c.isClosed("")
	default:
		c.exchange(verb, rest)
	}
}

func (c *client) exchange(verb, rest string) {
	switch verb {
	case "connects":
		c.send("CONNECT id=" + c.name + " " + rest)
		c.expect("CONNACK new {...}")
	case "resumes":
		c.send("CONNECT lasting id=" + c.name + " " + rest)
		c.expect("CONNACK present {...}")
	case "subscribes":
		c.send("SUBSCRIBE 1 " + rest)
		c.expect("SUBACK 1 " + wordsOf(rest)[1][:1])
	case "unsubscribes":
		c.send("UNSUBSCRIBE 1 " + rest)
		c.expect("UNSUBACK 1 {success}")
	case "publishes":
		c.publishes(rest)
	case "gets":
		c.gets(rest)
	case "leaves":
		c.send("DISCONNECT " + rest)
		c.isClosed("")
	default:
		panic("a client cannot do that")
	}
}

// withID returns a PUBLISH, and its QoS.
func withID(text, id string) (line string, qos int) {
	qos = wordsOf(text).number("qos")
	given := fmt.Sprint(" qos=", qos)
	return "PUBLISH " + strings.Replace(text, given, given+" id="+id, 1), qos
}

func (c *client) publishes(text string) {
	line, qos := withID(text, "99")
	c.send(line)
	if qos == 0 {
		return
	}
	c.awaitOutput()
	c.compare(strings.TrimSuffix(c.next(), " {no-subscribers}"), []string{1: "PUBACK 99", 2: "PUBREC 99"}[qos])
	if qos == 2 {
		c.send("PUBREL 99")
		c.expect("PUBCOMP 99")
	}
}

func (c *client) gets(text string) {
	line, qos := withID(text, "@id")
	c.expect(line)
	switch qos {
	case 1:
		c.write("PUBACK @id")
	case 2:
		c.write("PUBREC @id")
		c.expectAmong("PUBREL @id")
		c.write("PUBCOMP @id")
	}
	delete(c.named, "@id")
	c.settle()
}

// send first makes sure that the scenario has named all that came before.
func (c *client) send(line string) {
	if c.writer != c {
		c.act("quiet")
	}
	c.write(line)
}

func (c *client) write(line string) {
	line = c.fillIn(line)
	plain, inBraces := cutBraces(line)
	switch kind, rest, _ := strings.Cut(plain, " "); {
	case kind == "CONNECT" && c.version == v5:
		c.maxPacket = wordsOf(inBraces).number("packet-maximum")
	case kind == "PUBACK", kind == "PUBCOMP", kind == "PUBREC" && inBraces != "":
		delete(c.inUse, rest)
	}
	c.unsent, c.writer = append(c.unsent, encode(c.version, line)...), c
}

func (c *client) flush() {
	c.writes <- c.unsent
	c.unsent, c.writer = nil, nil
}

func (c *client) decodeOutput() {
	for output := []byte(c.output.String()[c.decoded:]); len(output) > 0; {
		line, size := decode(c.version, output)
		output, c.decoded, c.unread = output[size:], c.decoded+size, append(c.unread, line)
		if c.maxPacket > 0 && size > c.maxPacket {
			panic(fmt.Sprintf("%s has %d bytes", line, size))
		}
		if strings.HasPrefix(line, "PUBLISH ") {
			id, _ := words(strings.Fields(line)).get("id")
			if c.inUse[id] {
				panic(line + " has a packet id that is in use")
			}
			c.inUse[id] = id != ""
		}
	}
}

// refusalTime is longer than a refused sign-in takes.
const refusalTime = 600 * time.Millisecond

func (c *client) awaitOutput() {
	if c.writer != nil || len(c.unread) == 0 {
		c.settle()
		c.decodeOutput()
	}
	if len(c.unread) == 0 && !c.closed.Load() {
		time.Sleep(refusalTime)
		c.settle()
		c.decodeOutput()
	}
}

func (c *client) next() (line string) {
	if len(c.unread) == 0 {
		return map[bool]string{false: "nothing", true: "closed"}[c.closed.Load()]
	}
	line, c.unread = c.unread[0], c.unread[1:]
	return line
}

func (c *client) inVersion(line string) string {
	if c.version != v5 {
		line, _ = cutBraces(line)
	}
	return line
}

func (c *client) expect(want string) {
	c.awaitOutput()
	c.compare(c.next(), c.inVersion(want))
}

func (c *client) expectAmong(want string) {
	c.awaitOutput()
	i := slices.IndexFunc(c.unread, func(got string) bool { return c.matches(c.inVersion(want), got) })
	if i < 0 {
		panic(fmt.Sprintf("got  %q\nwant %s", c.unread, c.fillIn(want)))
	}
	c.unread = slices.Delete(c.unread, i, i+1)
}

func (c *client) expectSilence() {
	c.decodeOutput()
	if !c.ended {
		c.compare(c.name+": "+c.next(), c.name+": nothing")
	}
}

// lastWords returns the code in the rest of a line, and the pattern of its reason. The log must have that too.
func (c *client) lastWords(text string) (code, reason string) {
	w := wordsOf(text)
	if len(w) == 1 {
		return w[0], "..."
	}
	c.awaitOutput()
	c.compare(strings.ReplaceAll(c.broker.Log.String(), "\n", " "), "..."+w[1]+"...")
	return w[0], " reason=..." + w[1] + "..."
}

func (c *client) isClosed(text string) {
	if text != "" {
		code, reason := c.lastWords(text)
		if c.version == v5 {
			c.expect("DISCONNECT {" + code + reason + "}")
		}
	}
	c.expect("closed")
	c.ended = true
}

func (c *client) isRefused(text string) {
	code, reason := c.lastWords(text)
	switch {
	case code == "unsupported-version":
		c.expect("CONNACK " + code)
	case c.version == v5 && code != "silently", slices.Contains(oldRefusals, code):
		c.expect("CONNACK " + code + " {" + strings.TrimSpace(reason) + "}")
	}
	c.isClosed("")
}
