package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
)

type tlsFiles struct {
	Cert              string `name:"tls-cert" placeholder:"FILE" help:"Serve TLS on every listener that does not say plain://, with this PEM certificate chain. A changed file is taken up without a restart."`
	Key               string `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	ClientCA          string `name:"tls-client-ca" placeholder:"FILE" help:"PEM authorities whose client certificates are accepted, and may sign in with EXTERNAL."`
	RequireClientCert bool   `name:"tls-require-client-cert" help:"Refuse a client that shows no certificate."`
}

// config returns nil if TLS is not asked for.
func (f tlsFiles) config(logger *slog.Logger) (*tls.Config, error) {
	switch {
	case f == tlsFiles{}:
		return nil, nil
	case f.Cert == "" || f.Key == "":
		return nil, errors.New("TLS needs both tls-cert and tls-key")
	case f.RequireClientCert && f.ClientCA == "":
		return nil, blame("tls-require-client-cert", errors.New("it needs tls-client-ca, to check certificates against"))
	}
	c := &certificates{files: f, logger: logger}
	if _, err := c.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: c.current}, nil
}

// certificates follow their files. They are read for each handshake, which is
// little beside it, and sees a change however it was made.
type certificates struct {
	files  tlsFiles
	logger *slog.Logger

	mu        sync.Mutex
	config    *tls.Config
	texts     [3][]byte // that config was made from
	complaint string    // the last that was logged
}

func (c *certificates) current(*tls.ClientHelloInfo) (*tls.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed, err := c.load()
	if changed {
		c.logger.Info("took up new TLS certificates", "expires", c.config.Certificates[0].Leaf.NotAfter)
	}
	if err == nil {
		c.complaint = ""
	} else if c.complaint != err.Error() {
		c.complaint = err.Error()
		c.logger.Warn("keeping the old TLS certificates", "reason", c.complaint)
	}
	return c.config, nil
}

func (c *certificates) load() (changed bool, err error) {
	f := c.files
	var texts [3][]byte
	for i, file := range [][2]string{{"tls-cert", f.Cert}, {"tls-key", f.Key}, {"tls-client-ca", f.ClientCA}} {
		if file[1] == "" {
			continue
		}
		texts[i], err = readPEM(file[1])
		if err != nil {
			return false, blame(file[0], err)
		}
	}
	if slices.EqualFunc(texts[:], c.texts[:], bytes.Equal) {
		return false, nil
	}
	pair, err := tls.X509KeyPair(texts[0], texts[1])
	if err != nil {
		return false, blame("tls-cert", fmt.Errorf("%s with the key %s: %w", f.Cert, f.Key, err))
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if f.ClientCA != "" {
		config.ClientCAs, config.ClientAuth = x509.NewCertPool(), tls.VerifyClientCertIfGiven
		if !config.ClientCAs.AppendCertsFromPEM(texts[2]) {
			return false, blame("tls-client-ca", fmt.Errorf("%s holds no certificate", f.ClientCA))
		}
	}
	if f.RequireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	c.config, c.texts = config, texts
	return true, nil
}

// readPEM refuses a file that ends inside a block. Package tls would pass over
// the rest, and serve half a chain.
func readPEM(path string) ([]byte, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	block, rest := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s holds no complete PEM block", path)
	}
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	if bytes.Contains(rest, []byte("-----")) {
		return nil, fmt.Errorf("%s ends in the middle of a PEM block", path)
	}
	return text, nil
}
