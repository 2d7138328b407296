package cli

import (
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"
)

// A progress is a bar that counts messages or bytes, if standard error is a terminal.
type progress struct {
	session *session
	bar     *progressbar.ProgressBar
}

func (p *progress) show(done, total int) {
	p.set(int64(done), int64(total), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"))
}

func (p *progress) showBytes(done, total int64) {
	p.set(done, total, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
}

func (p *progress) set(done, total int64, unit ...progressbar.Option) {
	if p.bar == nil && total > 0 && isTerminal(p.session.stderr) {
		p.bar = progressbar.NewOptions64(total, append(unit, progressbar.OptionSetWriter(p.session.stderr), progressbar.OptionFullWidth(),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))...)
	}
	if p.bar != nil {
		_ = p.bar.Set64(min(done, total)) // no reason to stop
	}
}

func (p *progress) end() {
	if p.bar != nil {
		fmt.Fprintln(p.session.stderr)
	}
}

// clear makes way for other output. The bar comes back when it next moves.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // no reason to stop
	}
}
