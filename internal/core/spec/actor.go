package spec

// A Via is a way into the broker.
type Via string

// The ways. Their names are stored and shown.
const (
	ViaAMQP    Via = "amqp"
	ViaAMQP10  Via = "amqp10"
	ViaNative  Via = "native"
	ViaStream  Via = "stream"
	ViaSTOMP   Via = "stomp"
	ViaMQTT    Via = "mqtt"
	ViaAPI     Via = "api"
	ViaConsole Via = "console"
	ViaProgram Via = "program" // the one that embeds a node
	ViaStart   Via = "start"   // what a node was told to import or to set up

	// With the broker stopped.

	ViaReset  Via = "reset-password"
	ViaRepair Via = "repair"
)

// An Actor is whoever asked for something, as events name them.
type Actor struct {
	User       string // empty if nobody had to sign in
	Via        Via
	Address    string // the client's
	Connection string // the connection's name; empty for an operator
}

// IsOperator reports whether the actor came through the management API or the console.
func (a *Actor) IsOperator() bool { return a.Via == ViaAPI || a.Via == ViaConsole }
