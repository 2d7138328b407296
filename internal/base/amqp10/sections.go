package amqp10

import "errors"

// The descriptors of a message's sections, from part 3 of the specification.
const (
	SectionHeader = 0x70 + iota
	SectionDeliveryAnnotations
	SectionAnnotations
	SectionProperties
	SectionApplicationProperties
	SectionData
	SectionSequence
	SectionValue
	SectionFooter
)

// sectionTypes has each section's other descriptor, and the type of its content, if only one will do.
var sectionTypes = [...]struct {
	symbol  string
	content Kind
}{
	{"amqp:header:list", KindList},
	{"amqp:delivery-annotations:map", KindMap},
	{"amqp:message-annotations:map", KindMap},
	{"amqp:properties:list", KindList},
	{"amqp:application-properties:map", KindMap},
	{"amqp:data:binary", KindBinary},
	{"amqp:amqp-sequence:list", KindList},
	{"amqp:amqp-value:*", KindAbsent},
	{"amqp:footer:map", KindMap},
}

// The places of the fields in the header.
const headerDurable, headerPriority, headerTTL, headerFields = 0, 1, 2, 3

// The places of the fields in the properties.
const (
	PropertyMessageID = iota
	PropertyUserID
	PropertyTo
	PropertySubject
	PropertyReplyTo
	PropertyCorrelationID
	PropertyContentType
	PropertyContentEncoding
	PropertyExpiryTime
	PropertyCreationTime
	PropertyGroupID
	PropertyGroupSequence
	PropertyReplyToGroupID
	PropertyFields // how many there are
)

// The annotations in which RabbitMQ keeps what AMQP 1.0 has no field for.
const (
	annotationExchange     = "x-exchange"
	annotationRoutingKey   = "x-routing-key"
	annotationCC           = "x-cc"
	annotationDeaths       = "x-opt-deaths"
	annotationReceivedTime = "x-opt-rabbitmq-received-time"
	annotationBasic        = "x-basic-" // and the name of a property
	annotationType         = annotationBasic + "type"
	annotationDeliveryMode = annotationBasic + "delivery-mode"
	annotationPriority     = annotationBasic + "priority"
	annotationExpiration   = annotationBasic + "expiration"
)

const (
	headerDeath = "x-death"
	headerDelay = "x-delay"
	// encodedType is the type of an AMQP 0-9-1 message whose body is AMQP 1.0 sections.
	encodedType = "amqp-1.0"
	// queueAddress, and a queue's escaped name, are the queue's address.
	queueAddress = "/queues/"
	uuidPrefix   = "urn:uuid:"
)

var errSection = errors.New("a value is not one of a message's sections")

// sections are the parts of a valid message. They alias its bytes.
type sections struct {
	header, annotations, properties, applicationProperties Value

	// The bare message, which no broker may change, is these three. The first two are whole sections.
	rawProperties, rawApplicationProperties []byte
	tail                                    []byte // from the first section of the body to the end

	dataOnly   bool // the body has no sequence and no value
	misordered bool // a section is repeated, or on the wrong side of the body
}

// parseSections checks a whole message. The order of its sections is free, since clients differ in it.
func parseSections(b []byte) (s sections, err error) {
	if err := s.parse(b); err != nil {
		return s, err
	}
	for b = s.tail; len(b) > 0 && !s.dataOnly && err == nil; {
		var content Value
		_, content, b, _ = cutSection(b)
		err = content.Validate()
	}
	return s, err
}

// parse is parseSections that does not look inside the body, which the broker only passes on.
func (s *sections) parse(b []byte) error {
	s.dataOnly = true
	var seen uint16
	for len(b) > 0 {
		section, content, rest, err := cutSection(b)
		if err != nil {
			return err
		}
		raw, bit := b[:len(b)-len(rest)], uint16(1)<<(section-SectionHeader)
		switch section {
		case SectionHeader:
			s.header = content
		case SectionAnnotations:
			s.annotations = content
		case SectionProperties:
			s.properties, s.rawProperties = content, raw
		case SectionApplicationProperties:
			s.applicationProperties, s.rawApplicationProperties = content, raw
		case SectionData, SectionSequence, SectionValue:
			s.dataOnly = s.dataOnly && section == SectionData
			if s.tail == nil {
				s.tail = b
			}
			b = rest
			continue
		}
		if err := content.Validate(); err != nil {
			return err
		}
		s.misordered = s.misordered || seen&bit != 0 || (section == SectionFooter) != (s.tail != nil)
		b, seen = rest, seen|bit
	}
	return nil
}

func cutSection(b []byte) (section int, content Value, rest []byte, err error) {
	if len(b) < 2 || b[0] != CodeDescribed {
		return 0, Value{}, nil, errSection
	}
	descriptor, b, err := Cut(b[1:])
	if err != nil {
		return 0, Value{}, nil, err
	}
	if content, rest, err = Cut(b); err != nil {
		return 0, Value{}, nil, err
	}
	i, known := sectionIndex(descriptor)
	if !known {
		return 0, Value{}, nil, errSection
	}
	if want := sectionTypes[i].content; want != KindAbsent && content.Kind() != want && content.Kind() != KindNull {
		return 0, Value{}, nil, errSection
	}
	return SectionHeader + i, content, rest, nil
}

func sectionIndex(descriptor Value) (int, bool) {
	if descriptor.Kind() == KindUlong {
		i := descriptor.Unsigned() - SectionHeader
		return int(i), i < uint64(len(sectionTypes))
	}
	for i, t := range sectionTypes {
		if descriptor.Kind() == KindSymbol && string(descriptor.Data) == t.symbol {
			return i, true
		}
	}
	return 0, false
}

// data returns the content of the data sections, joined.
func (s *sections) data() (body []byte) {
	for b := s.tail; len(b) > 0; {
		var section int
		var content Value
		section, content, b, _ = cutSection(b)
		switch {
		case section != SectionData:
		case body == nil:
			body = content.Data // which has no spare capacity, so an append copies it
		default:
			body = append(body, content.Data...)
		}
	}
	return body
}
