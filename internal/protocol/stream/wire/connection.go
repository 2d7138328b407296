package wire

// This file holds the commands that open, keep and close a connection.

// PeerProperties is a client's first request, and describes it.
type PeerProperties struct {
	Properties []Property
}

// Key implements [Command].
func (*PeerProperties) Key() Key { return KeyPeerProperties }

func (m *PeerProperties) fields(c *coder) { c.properties(&m.Properties) }

// SASLHandshake asks for the mechanisms.
type SASLHandshake struct{}

// Key implements [Command].
func (*SASLHandshake) Key() Key { return KeySASLHandshake }

func (*SASLHandshake) fields(*coder) {}

// SASLAuthenticate signs in, or later renews the credentials.
type SASLAuthenticate struct {
	Mechanism, Data string
}

// Key implements [Command].
func (*SASLAuthenticate) Key() Key { return KeySASLAuthenticate }

func (m *SASLAuthenticate) fields(c *coder) {
	c.string(&m.Mechanism)
	c.longString(&m.Data)
}

// Tune is the broker's offer, and the client's answer. Zero is no limit, and no heartbeat.
type Tune struct {
	FrameMax  uint32 // in bytes
	Heartbeat uint32 // in seconds
}

// Key implements [Command].
func (*Tune) Key() Key { return KeyTune }

func (m *Tune) fields(c *coder) {
	c.uint32(&m.FrameMax)
	c.uint32(&m.Heartbeat)
}

// Open ends the handshake.
type Open struct {
	VHost string
}

// Key implements [Command].
func (*Open) Key() Key { return KeyOpen }

func (m *Open) fields(c *coder) { c.string(&m.VHost) }

// Close comes from either side.
type Close struct {
	Code   Code
	Reason string
}

// Key implements [Command].
func (*Close) Key() Key { return KeyClose }

func (m *Close) fields(c *coder) {
	c.code(&m.Code)
	c.string(&m.Reason)
}

// Heartbeat is a sign of life.
type Heartbeat struct{}

// Key implements [Command].
func (*Heartbeat) Key() Key { return KeyHeartbeat }

func (*Heartbeat) fields(*coder) {}

// CommandVersions says which versions of which commands the client knows.
type CommandVersions struct {
	Versions []Version
}

// Key implements [Command].
func (*CommandVersions) Key() Key { return KeyCommandVersions }

func (m *CommandVersions) fields(c *coder) { c.versions(&m.Versions) }

// CommandVersionsResponse says the same of the broker.
type CommandVersionsResponse struct {
	Code     Code
	Versions []Version
}

// Key implements [Command].
func (*CommandVersionsResponse) Key() Key { return KeyCommandVersions.Response() }

func (m *CommandVersionsResponse) fields(c *coder) {
	c.code(&m.Code)
	c.versions(&m.Versions)
}

// A Version is a range of one command's versions.
type Version struct {
	Key         Key
	Least, Most uint16
}

func (c *coder) versions(items *[]Version) {
	array(c, items, func(c *coder, v *Version) {
		number(c, 2, &v.Key)
		c.uint16(&v.Least)
		c.uint16(&v.Most)
	})
}
