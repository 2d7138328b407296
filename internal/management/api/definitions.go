package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func (s *server) addDefinitionRoutes() {
	both := func(pattern string, h func(r *request, vhost string) error) {
		s.route(pattern, administrator, func(r *request) error { return h(r, "") })
		s.route(pattern+"/{vhost}", administrator, s.inVHost(func(r *request, v *topology.VHost) error { return h(r, v.Name()) }))
	}
	both("GET /api/definitions", s.exportDefinitions)
	both("POST /api/definitions", func(r *request, vhost string) error {
		return s.importDefinitions(r, definitions.Options{VHost: vhost})
	})
	// A path of its own, since RabbitMQ would pass over a query and do the import.
	both("POST /api/definitions-dry-run", func(r *request, vhost string) error {
		return s.importDefinitions(r, definitions.Options{VHost: vhost, DryRun: true})
	})
}

func (s *server) exportDefinitions(r *request, vhost string) error {
	withPasswords, err := r.option("passwords")
	if err != nil {
		return err
	}
	newExport, details := definitions.NewExport, ""
	if withPasswords {
		newExport, details = definitions.NewExportWithPasswords, "with the passwords in URIs"
	}
	export, err := newExport(s.broker, vhost)
	if err != nil {
		return err
	}
	if name := r.URL.Query().Get("download"); name != "" {
		r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	err = r.streamJSON(export.Size(), func(w io.Writer) error {
		s.adminFor(r).Audit(events.Exported, spec.KindDefinitions, vhost, details) // only now that it has room, and is not tried again
		return export.Write(w)
	})
	if err != nil { // a browser must not save the refusal as the file
		r.w.Header().Del("Content-Disposition")
	}
	return err
}

func (s *server) importDefinitions(r *request, options definitions.Options) error {
	for name := range r.URL.Query() { // one such as dry_run must not end in an import
		if name != "skip_refused" && name != "report" {
			return badRequest("an import takes only skip_refused and report in its query; a dry run goes to /api/definitions-dry-run")
		}
	}
	wantsReport, reportErr := r.option("report")
	skipRefused, skipErr := r.option("skip_refused")
	if err := cmp.Or(skipErr, reportErr); err != nil {
		return err
	}
	file, err := r.definitionsFile()
	if err != nil {
		return err
	}
	options.SkipRefused, options.By, options.Importer = skipRefused, r.actor(), r.user.LocalName()
	report, err := definitions.Import(s.broker, file, options)
	if refused, ok := errors.AsType[definitions.Refused](err); ok {
		return writeJSON(r.w, http.StatusBadRequest, struct {
			schema.Error
			definitions.Report
		}{schema.Error{Kind: "bad_request", Reason: refused.Error()}, report})
	}
	if malformed, ok := errors.AsType[definitions.FormatError](err); ok {
		return badRequest("%v", malformed)
	}
	if err == nil && (wantsReport || options.DryRun || options.SkipRefused) {
		return writeJSON(r.w, http.StatusOK, report)
	}
	return r.done(err)
}

// definitionsFile is the body, or a form's field "file".
func (r *request) definitionsFile() (io.Reader, error) {
	body, err := r.body(definitions.MaxSize)
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // with none, it is no form
	if err != nil || kind != "multipart/form-data" {
		return bytes.NewReader(body), err
	}
	for form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			return nil, badRequest("the form has no field 'file': %v", err)
		}
		if part.FormName() == "file" {
			file, err := io.ReadAll(part)
			if err != nil {
				return nil, badRequest("cannot read the form: %v", err)
			}
			return bytes.NewReader(file), nil
		}
	}
}
