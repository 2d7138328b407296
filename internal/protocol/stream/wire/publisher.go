package wire

// This file holds the commands about publishers, but for Publish.

// DeclarePublisher gives an id to a publisher of one stream. With a name, its messages are deduplicated.
type DeclarePublisher struct {
	ID           uint8
	Name, Stream string
}

// Key implements [Command].
func (*DeclarePublisher) Key() Key { return KeyDeclarePublisher }

func (m *DeclarePublisher) fields(c *coder) {
	c.uint8(&m.ID)
	c.string(&m.Name)
	c.string(&m.Stream)
}

// DeletePublisher frees the id.
type DeletePublisher struct {
	ID uint8
}

// Key implements [Command].
func (*DeletePublisher) Key() Key { return KeyDeletePublisher }

func (m *DeletePublisher) fields(c *coder) { c.uint8(&m.ID) }

// QuerySequence asks for the last publishing id that a stream has from a named publisher.
type QuerySequence struct {
	Name, Stream string
}

// Key implements [Command].
func (*QuerySequence) Key() Key { return KeyQuerySequence }

func (m *QuerySequence) fields(c *coder) {
	c.string(&m.Name)
	c.string(&m.Stream)
}

// PublishConfirm lists publishing ids that are stored.
type PublishConfirm struct {
	Publisher uint8
	IDs       []uint64
}

// Key implements [Command].
func (*PublishConfirm) Key() Key { return KeyPublishConfirm }

func (m *PublishConfirm) fields(c *coder) {
	c.uint8(&m.Publisher)
	array(c, &m.IDs, (*coder).uint64)
}

// PublishError lists those that are not.
type PublishError struct {
	Publisher uint8
	Failures  []Failure
}

// Key implements [Command].
func (*PublishError) Key() Key { return KeyPublishError }

func (m *PublishError) fields(c *coder) {
	c.uint8(&m.Publisher)
	array(c, &m.Failures, func(c *coder, f *Failure) {
		c.uint64(&f.ID)
		c.code(&f.Code)
	})
}

// A Failure is a publishing id, and why its messages are not stored.
type Failure struct {
	ID   uint64
	Code Code
}
