package cli

import (
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"
)

// A progress is a bar that counts messages, if standard error is a terminal.
type progress struct {
	session *session
	bar     *progressbar.ProgressBar
}

func (p *progress) show(done, total int) {
	if p.bar == nil && total > 0 && isTerminal(p.session.stderr) {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.session.stderr), progressbar.OptionFullWidth(),
			progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("msg"),
			progressbar.OptionThrottle(100*time.Millisecond))
	}
	if p.bar != nil {
		_ = p.bar.Set(min(done, total)) // no reason to stop
	}
}

func (p *progress) end() {
	if p.bar != nil {
		fmt.Fprintln(p.session.stderr)
	}
}
