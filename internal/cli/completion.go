package cli

import "fmt"

type completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completion) Help() string {
	return `Examples:
  leveret completion bash >> ~/.bashrc
  leveret completion zsh >> ~/.zshrc
  leveret completion fish > ~/.config/fish/completions/leveret.fish`
}

// Run prints what makes the shell call leveret with the line in COMP_LINE, which kongplete answers.
func (c *completion) Run(s *session) error {
	const bash = "complete -o default -C leveret leveret"
	_, err := fmt.Fprintln(s.stdout, map[string]string{
		"bash": bash,
		"zsh":  "autoload -Uz compinit bashcompinit && compinit && bashcompinit\n" + bash,
		"fish": "complete --command leveret --arguments '(env COMP_LINE=(commandline --current-process --cut-at-cursor) leveret)'",
	}[c.Shell])
	return err
}
