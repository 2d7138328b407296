package wire

// This file holds the commands that make, find and delete streams.

// Create makes a stream. Its arguments are those of a queue, without the "x-".
type Create struct {
	Stream    string
	Arguments []Property
}

// Key implements [Command].
func (*Create) Key() Key { return KeyCreate }

func (m *Create) fields(c *coder) {
	c.string(&m.Stream)
	c.properties(&m.Arguments)
}

// Delete deletes a stream.
type Delete struct {
	Stream string
}

// Key implements [Command].
func (*Delete) Key() Key { return KeyDelete }

func (m *Delete) fields(c *coder) { c.string(&m.Stream) }

// CreateSuperStream makes an exchange, and a stream that is bound to it for each partition.
type CreateSuperStream struct {
	Name                    string
	Partitions, BindingKeys []string
	Arguments               []Property
}

// Key implements [Command].
func (*CreateSuperStream) Key() Key { return KeyCreateSuperStream }

func (m *CreateSuperStream) fields(c *coder) {
	c.string(&m.Name)
	c.strings(&m.Partitions)
	c.strings(&m.BindingKeys)
	c.properties(&m.Arguments)
}

// DeleteSuperStream deletes the exchange and the partitions.
type DeleteSuperStream struct {
	Name string
}

// Key implements [Command].
func (*DeleteSuperStream) Key() Key { return KeyDeleteSuperStream }

func (m *DeleteSuperStream) fields(c *coder) { c.string(&m.Name) }

// Partitions asks for a super stream's streams, in order.
type Partitions struct {
	SuperStream string
}

// Key implements [Command].
func (*Partitions) Key() Key { return KeyPartitions }

func (m *Partitions) fields(c *coder) { c.string(&m.SuperStream) }

// Route asks for those that are bound with one key.
type Route struct {
	RoutingKey, SuperStream string
}

// Key implements [Command].
func (*Route) Key() Key { return KeyRoute }

func (m *Route) fields(c *coder) {
	c.string(&m.RoutingKey)
	c.string(&m.SuperStream)
}

// StreamStats asks for a stream's first and last offsets.
type StreamStats struct {
	Stream string
}

// Key implements [Command].
func (*StreamStats) Key() Key { return KeyStreamStats }

func (m *StreamStats) fields(c *coder) { c.string(&m.Stream) }

// StreamStatsResponse gives them by name.
type StreamStatsResponse struct {
	Code  Code
	Stats []Stat
}

// Key implements [Command].
func (*StreamStatsResponse) Key() Key { return KeyStreamStats.Response() }

func (m *StreamStatsResponse) fields(c *coder) {
	c.code(&m.Code)
	array(c, &m.Stats, func(c *coder, s *Stat) {
		c.string(&s.Name)
		number(c, 8, &s.Value)
	})
}

// Metadata asks which nodes serve some streams.
type Metadata struct {
	Streams []string
}

// Key implements [Command].
func (*Metadata) Key() Key { return KeyMetadata }

func (m *Metadata) fields(c *coder) { c.strings(&m.Streams) }

// MetadataResponse has a code for each stream, and none of its own.
type MetadataResponse struct {
	Nodes   []Node
	Streams []StreamMetadata
}

// Key implements [Command].
func (*MetadataResponse) Key() Key { return KeyMetadata.Response() }

func (m *MetadataResponse) fields(c *coder) {
	array(c, &m.Nodes, func(c *coder, n *Node) {
		c.uint16(&n.Reference)
		c.string(&n.Host)
		c.uint32(&n.Port)
	})
	array(c, &m.Streams, func(c *coder, s *StreamMetadata) {
		c.string(&s.Stream)
		c.code(&s.Code)
		c.uint16(&s.Leader)
		array(c, &s.Replicas, (*coder).uint16)
	})
}

// MetadataUpdate says that the connection's publishers and subscriptions of a stream have ended.
type MetadataUpdate struct {
	Code   Code
	Stream string
}

// Key implements [Command].
func (*MetadataUpdate) Key() Key { return KeyMetadataUpdate }

func (m *MetadataUpdate) fields(c *coder) {
	c.code(&m.Code)
	c.string(&m.Stream)
}

// A Stat is one of a stream's figures.
type Stat struct {
	Name  string
	Value int64
}

// A Node is an address that serves streams.
type Node struct {
	Reference uint16
	Host      string
	Port      uint32
}

// NoNode is the leader of a stream that does not exist.
const NoNode = 0xffff

// StreamMetadata names a stream's nodes by their references.
type StreamMetadata struct {
	Stream   string
	Code     Code
	Leader   uint16
	Replicas []uint16
}
