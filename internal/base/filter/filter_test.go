package filter_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/filter"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestASearchByHeaderAllocatesNothingForAMessage(t *testing.T) {
	var properties message.Properties
	properties.SetHeaders(field.Table(nil).Append("shop", field.String("north")).Append("order", field.Int(4711)))
	m := message.New(&message.Envelope{Properties: properties.Append(nil)}, 0)
	matcher := filter.Filter{Headers: []filter.Header{{Name: "shop", Value: "north"}, {Name: "order", Value: "4711"}}}.Matcher()
	check.Equal(t, matcher.Admits(m), true)
	check.Equal(t, testing.AllocsPerRun(100, func() { matcher.Admits(m) }), 0)
}
