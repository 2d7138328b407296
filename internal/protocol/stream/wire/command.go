package wire

// A Command is the fields of any frame but a publish or a delivery.
type Command interface {
	Key() Key
	fields(*coder)
}

// A description says what follows the version in the frames that have one key, or the key of its response.
type description struct {
	name       string
	correlated bool // a correlation id comes first, which the response repeats
	request    func() Command
	response   func(to Key) Command // nil if there is none
}

func makes[T any, P interface {
	*T
	Command
}]() Command {
	return P(new(T))
}

func plain(to Key) Command          { return &Response{To: to} }
func withNumber(to Key) Command     { return &NumberResponse{To: to} }
func withNames(to Key) Command      { return &NamesResponse{To: to} }
func withProperties(to Key) Command { return &PropertiesResponse{To: to} }

var descriptions = [...]description{
	KeyDeclarePublisher:  {"DeclarePublisher", true, makes[DeclarePublisher], plain},
	KeyPublish:           {name: "Publish"},
	KeyPublishConfirm:    {"PublishConfirm", false, makes[PublishConfirm], nil},
	KeyPublishError:      {"PublishError", false, makes[PublishError], nil},
	KeyQuerySequence:     {"QueryPublisherSequence", true, makes[QuerySequence], withNumber},
	KeyDeletePublisher:   {"DeletePublisher", true, makes[DeletePublisher], plain},
	KeySubscribe:         {"Subscribe", true, makes[Subscribe], plain},
	KeyDeliver:           {name: "Deliver"},
	KeyCredit:            {"Credit", false, makes[Credit], func(Key) Command { return new(CreditResponse) }},
	KeyStoreOffset:       {"StoreOffset", false, makes[StoreOffset], nil},
	KeyQueryOffset:       {"QueryOffset", true, makes[QueryOffset], withNumber},
	KeyUnsubscribe:       {"Unsubscribe", true, makes[Unsubscribe], plain},
	KeyCreate:            {"Create", true, makes[Create], plain},
	KeyDelete:            {"Delete", true, makes[Delete], plain},
	KeyMetadata:          {"Metadata", true, makes[Metadata], func(Key) Command { return new(MetadataResponse) }},
	KeyMetadataUpdate:    {"MetadataUpdate", false, makes[MetadataUpdate], nil},
	KeyPeerProperties:    {"PeerProperties", true, makes[PeerProperties], withProperties},
	KeySASLHandshake:     {"SaslHandshake", true, makes[SASLHandshake], withNames},
	KeySASLAuthenticate:  {"SaslAuthenticate", true, makes[SASLAuthenticate], plain},
	KeyTune:              {"Tune", false, makes[Tune], func(Key) Command { return new(Tune) }}, // clients answer with either key
	KeyOpen:              {"Open", true, makes[Open], withProperties},
	KeyClose:             {"Close", true, makes[Close], plain},
	KeyHeartbeat:         {"Heartbeat", false, makes[Heartbeat], nil},
	KeyRoute:             {"Route", true, makes[Route], withNames},
	KeyPartitions:        {"Partitions", true, makes[Partitions], withNames},
	KeyConsumerUpdate:    {"ConsumerUpdate", true, makes[ConsumerUpdate], func(Key) Command { return new(ConsumerUpdateResponse) }},
	KeyCommandVersions:   {"ExchangeCommandVersions", true, makes[CommandVersions], func(Key) Command { return new(CommandVersionsResponse) }},
	KeyStreamStats:       {"StreamStats", true, makes[StreamStats], func(Key) Command { return new(StreamStatsResponse) }},
	KeyCreateSuperStream: {"CreateSuperStream", true, makes[CreateSuperStream], plain},
	KeyDeleteSuperStream: {"DeleteSuperStream", true, makes[DeleteSuperStream], plain},
}

func descriptionOf(key Key) (d description, known bool) {
	if i := int(key &^ responseBit); i < len(descriptions) {
		d = descriptions[i]
	}
	return d, d.name != ""
}

// Decode returns a frame's command, which aliases nothing, and its correlation id if it has one.
// Bytes after the last field are ignored, since a later release may add some.
func Decode(f Frame) (command Command, correlation uint32, err error) {
	d, _ := descriptionOf(f.Key)
	switch isResponse := f.Key&responseBit != 0; {
	case isResponse && d.response != nil:
		command = d.response(f.Key &^ responseBit)
	case !isResponse && d.request != nil:
		command = d.request()
	default:
		return nil, 0, Errorf(UnknownFrame, "%s is not expected here", f.Key)
	}
	if f.Version != 1 {
		return nil, 0, errVersion(f)
	}
	c := coder{b: f.Payload, decoding: true}
	if d.correlated {
		c.uint32(&correlation)
	}
	command.fields(&c)
	if c.truncated {
		return nil, 0, errTruncated(f.Key)
	}
	return command, correlation, nil
}

func errVersion(f Frame) error { return Errorf(UnknownFrame, "%s has no version %d", f.Key, f.Version) }

func errTruncated(key Key) error {
	return Errorf(UnknownFrame, "a %s frame ends before its fields do", key)
}

// Append appends a command's frame. The correlation id is ignored if the command has none.
func Append(b []byte, correlation uint32, command Command) []byte {
	key := command.Key()
	c := coder{b: beginFrame(b, key, 1)}
	if d, _ := descriptionOf(key); d.correlated {
		c.uint32(&correlation)
	}
	command.fields(&c)
	return endFrame(c.b, len(b))
}
