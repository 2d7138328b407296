package amqp10

import "errors"

// The descriptors of a message's sections, from part 3 of the specification.
const (
	sectionHeader = 0x70 + iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplicationProperties
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
)

// sectionTypes has each section's other descriptor, and the type of its content, if only one will do.
var sectionTypes = [...]struct {
	symbol  string
	content kind
}{
	{"amqp:header:list", kindList},
	{"amqp:delivery-annotations:map", kindMap},
	{"amqp:message-annotations:map", kindMap},
	{"amqp:properties:list", kindList},
	{"amqp:application-properties:map", kindMap},
	{"amqp:data:binary", kindBinary},
	{"amqp:amqp-sequence:list", kindList},
	{"amqp:amqp-value:*", kindAbsent},
	{"amqp:footer:map", kindMap},
}

// The places of the fields in the header and the properties.
const (
	headerDurable, headerPriority, headerTTL = 0, 1, 2
	headerFields                             = 3

	propertyMessageID, propertyUserID, propertyReplyTo, propertyCorrelationID = 0, 1, 4, 5
	propertyContentType, propertyContentEncoding                              = 6, 7
	propertyCreationTime, propertyGroupID                                     = 9, 10
	propertyFields                                                            = 11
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
	// encodedType is the type of an AMQP 0-9-1 message whose body is AMQP 1.0 sections.
	encodedType = "amqp-1.0"
	// queueAddress, and a queue's escaped name, are the queue's address.
	queueAddress = "/queues/"
	uuidPrefix   = "urn:uuid:"
)

var errSection = errors.New("a value is not one of a message's sections")

// sections are the parts of a valid message. They alias its bytes.
type sections struct {
	header, annotations, properties, applicationProperties value

	tail     []byte // from the first section of the body to the end
	dataOnly bool   // the body has no sequence and no value
}

// parseSections checks a whole message. The order of its sections is free, since clients differ in it.
func parseSections(b []byte) (sections, error) {
	s := sections{dataOnly: true}
	for len(b) > 0 {
		section, content, rest, err := cutSection(b)
		if err != nil {
			return sections{}, err
		}
		if err := content.validate(1); err != nil {
			return sections{}, err
		}
		switch section {
		case sectionHeader:
			s.header = content
		case sectionAnnotations:
			s.annotations = content
		case sectionProperties:
			s.properties = content
		case sectionApplicationProperties:
			s.applicationProperties = content
		case sectionData, sectionSequence, sectionValue:
			s.dataOnly = s.dataOnly && section == sectionData
			if s.tail == nil {
				s.tail = b
			}
		}
		b = rest
	}
	return s, nil
}

func cutSection(b []byte) (section int, content value, rest []byte, err error) {
	if len(b) < 2 || b[0] != codeDescribed {
		return 0, value{}, nil, errSection
	}
	descriptor, b, err := cutValue(b[1:])
	if err != nil {
		return 0, value{}, nil, err
	}
	if content, rest, err = cutValue(b); err != nil {
		return 0, value{}, nil, err
	}
	i, known := sectionIndex(descriptor)
	if !known {
		return 0, value{}, nil, errSection
	}
	if want := sectionTypes[i].content; want != kindAbsent && content.kind() != want && content.kind() != kindNull {
		return 0, value{}, nil, errSection
	}
	return sectionHeader + i, content, rest, nil
}

func sectionIndex(descriptor value) (int, bool) {
	if descriptor.kind() == kindUlong {
		i := descriptor.unsigned() - sectionHeader
		return int(i), i < uint64(len(sectionTypes))
	}
	for i, t := range sectionTypes {
		if descriptor.kind() == kindSymbol && string(descriptor.data) == t.symbol {
			return i, true
		}
	}
	return 0, false
}

// data returns the content of the data sections, joined.
func (s *sections) data() (body []byte) {
	for b := s.tail; len(b) > 0; {
		var section int
		var content value
		section, content, b, _ = cutSection(b)
		switch {
		case section != sectionData:
		case body == nil:
			body = content.data // which has no spare capacity, so an append copies it
		default:
			body = append(body, content.data...)
		}
	}
	return body
}

func beginSection(b []byte, section byte) []byte {
	return append(b, codeDescribed, codeSmallUlong, section)
}
