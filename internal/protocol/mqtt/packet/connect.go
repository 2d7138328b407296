package packet

// A Connect is a client's first packet.
type Connect struct {
	Version            Version
	CleanStart         bool
	KeepAlive          uint16 // in seconds
	Properties         Properties
	ClientID           []byte
	Will               *Publish
	User, Password     []byte
	HasUser, HasSecret bool
}

const (
	connectReserved = 1 << iota
	connectClean
	connectWill
	connectWillQoS // and the next bit
	_
	connectWillRetain
	connectPassword
	connectUser
)

// VersionSize is how much of a CONNECT is enough for [PeekVersion].
const VersionSize = 14

// PeekVersion returns the version of a CONNECT that may not be whole, or 0.
func PeekVersion(input []byte) Version {
	if len(input) < 2 || Type(input[0]>>4) != TypeConnect {
		return 0
	}
	_, n := cutNumber(input[1:])
	r := reader{rest: input[1+max(n, 0):]}
	return r.version()
}

// version returns 0 with any error.
func (r *reader) version() Version {
	name := string(r.binary())
	switch v := Version(r.byte()); {
	case name == "MQTT" && (v == V311 || v == V5), name == "MQIsdp" && v == V31:
		return v
	case name == "MQTT" || name == "MQIsdp":
		r.fail(UnsupportedVersion, "it asks for protocol level %d, and this broker speaks MQTT 3.1, 3.1.1 and 5", v)
	default:
		r.fail(Malformed, "it does not begin with MQTT's name")
	}
	return 0
}

// Connect decodes a CONNECT. Even with an error it returns the version, if that is known.
func (p Packet) Connect() (c Connect, err error) {
	r := p.reader()
	c.Version = r.version()
	flags := r.byte()
	c.CleanStart, c.HasUser, c.HasSecret = flags&connectClean != 0, flags&connectUser != 0, flags&connectPassword != 0
	will := Publish{QoS: flags / connectWillQoS & 3, Retain: flags&connectWillRetain != 0}
	switch {
	case flags&connectReserved != 0:
		r.fail(Malformed, "its reserved flag is set")
	case will.QoS == 3:
		r.fail(Malformed, "its will has QoS 3")
	case flags&connectWill == 0 && (will.QoS > 0 || will.Retain) && c.Version != V31:
		r.fail(Malformed, "it has no will, but a QoS or a retain flag for one")
	case c.HasSecret && !c.HasUser && c.Version != V5:
		r.fail(Malformed, "it has a password but no user name")
	}
	c.KeepAlive = uint16(r.fixed(2))
	c.Properties = r.properties(c.Version, inConnect)
	c.ClientID = r.text("the client id")
	if flags&connectWill != 0 {
		will.Properties = r.properties(c.Version, inWill)
		will.Topic = r.text("the will's topic")
		will.Payload = r.binary()
		c.Will = &will
	}
	if c.HasUser {
		c.User = r.text("the user name")
	}
	if c.HasSecret {
		c.Password = r.binary()
	}
	return c, r.end()
}

// oldConnackCodes are the refusals that MQTT 3 has. For any other it closes the connection with no answer.
var oldConnackCodes = map[Code]byte{
	Success: 0, UnsupportedVersion: 1, InvalidClientID: 2, ServerUnavailable: 3, BadCredentials: 4, NotAuthorized: 5,
	QuotaExceeded: 3, Unspecified: 3, ImplementationError: 3,
}

// AppendConnack appends the answer to a CONNECT, if the version has one for that code.
func AppendConnack(b []byte, v Version, code Code, sessionPresent bool, properties Properties) []byte {
	number, known := byte(code), true
	if v != V5 {
		number, known = oldConnackCodes[code]
	}
	if !known {
		return b
	}
	var flags byte
	if sessionPresent && v != V31 {
		flags = 1
	}
	return properties.AppendTo(append(AppendHead(b, TypeConnack, 2+properties.sizeIn(v)), flags, number), v)
}

// Disconnect decodes a DISCONNECT.
func (p Packet) Disconnect(v Version) (code Code, properties Properties, err error) {
	r := p.reader()
	code, properties = r.outcome(v, inDisconnect)
	return code, properties, r.end()
}

// outcome reads a reason code and properties, either of which may be left out at the end of a packet.
func (r *reader) outcome(v Version, place places) (code Code, properties Properties) {
	if v == V5 && len(r.rest) > 0 {
		code = Code(r.byte())
	}
	if len(r.rest) > 0 {
		properties = r.properties(v, place)
	}
	return code, properties
}

// AppendDisconnect appends a server's DISCONNECT, which only MQTT 5 has.
func AppendDisconnect(b []byte, code Code, properties Properties) []byte {
	return properties.AppendTo(append(AppendHead(b, TypeDisconnect, 1+properties.sizeIn(V5)), byte(code)), V5)
}
