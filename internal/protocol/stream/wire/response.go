package wire

// This file holds the responses that several requests share. To is the key of the request.

// A Response has only a code.
type Response struct {
	To   Key
	Code Code
}

// Key implements [Command].
func (m *Response) Key() Key { return m.To.Response() }

func (m *Response) fields(c *coder) { c.code(&m.Code) }

// A NumberResponse has an offset or a publishing id.
type NumberResponse struct {
	To     Key
	Code   Code
	Number uint64
}

// Key implements [Command].
func (m *NumberResponse) Key() Key { return m.To.Response() }

func (m *NumberResponse) fields(c *coder) {
	c.code(&m.Code)
	c.uint64(&m.Number)
}

// A NamesResponse lists streams or mechanisms.
type NamesResponse struct {
	To    Key
	Code  Code
	Names []string
}

// Key implements [Command].
func (m *NamesResponse) Key() Key { return m.To.Response() }

func (m *NamesResponse) fields(c *coder) {
	c.code(&m.Code)
	c.strings(&m.Names)
}

// A PropertiesResponse describes the broker or the connection.
type PropertiesResponse struct {
	To         Key
	Code       Code
	Properties []Property
}

// Key implements [Command].
func (m *PropertiesResponse) Key() Key { return m.To.Response() }

func (m *PropertiesResponse) fields(c *coder) {
	c.code(&m.Code)
	if c.more() {
		c.properties(&m.Properties)
	}
}
