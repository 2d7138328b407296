package packet

import "fmt"

// A Code is a reason code of MQTT 5.
type Code uint8

// The codes that a server sends or acts on. Those from Unspecified on are failures.
const (
	Success              Code = 0x00
	DisconnectWithWill   Code = 0x04
	NoSubscribers        Code = 0x10
	NoSubscription       Code = 0x11
	Unspecified          Code = 0x80
	Malformed            Code = 0x81
	ProtocolError        Code = 0x82
	ImplementationError  Code = 0x83
	UnsupportedVersion   Code = 0x84
	InvalidClientID      Code = 0x85
	BadCredentials       Code = 0x86
	NotAuthorized        Code = 0x87
	ServerUnavailable    Code = 0x88
	ServerShuttingDown   Code = 0x8B
	BadAuthMethod        Code = 0x8C
	KeepAliveTimeout     Code = 0x8D
	SessionTakenOver     Code = 0x8E
	InvalidFilter        Code = 0x8F
	InvalidTopic         Code = 0x90
	PacketIDNotFound     Code = 0x92
	InvalidTopicAlias    Code = 0x94
	PacketTooLarge       Code = 0x95
	QuotaExceeded        Code = 0x97
	AdministrativeAction Code = 0x98
)

// Failed reports whether the code is that of a failure.
func (c Code) Failed() bool { return c >= Unspecified }

// An Error is a refusal in MQTT's own terms.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Errorf returns an [Error].
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}
