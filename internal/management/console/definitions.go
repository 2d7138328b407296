package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/definitions"
)

func (v *visit) bodyLimit() int64 {
	if strings.HasPrefix(v.r.Header.Get("Content-Type"), "multipart/") { // which only an import reads
		return definitions.MaxSize + maxForm
	}
	return maxForm
}

func (v *visit) definitions() error {
	return v.show(page{template: "definitions", Title: "Definitions", Section: "definitions", Data: struct {
		VHosts  []string
		MaxSize int
	}{vhostNames(v.visibleVHosts()), definitions.MaxSize}})
}

// within narrows a call to a virtual host, unless that is empty.
func within(vhost string, call api.Call) api.Call {
	if vhost != "" {
		call.Route, call.Names = call.Route+"/{vhost}", []string{vhost}
	}
	return call
}

func (v *visit) export() error {
	return v.as.Do(v.w, within(v.get("vhost"), api.Call{Route: apiExport, Query: url.Values{"download": {"definitions.json"}}}))
}

// importFile passes the file on as it arrives, so the form has it after its other fields.
func (v *visit) importFile() error {
	parts, err := v.r.MultipartReader()
	if err != nil {
		return invalid("cannot read the form: %v", err)
	}
	var vhost, mode string
	for {
		part, err := parts.NextPart()
		if err != nil {
			return invalid("choose a file")
		}
		if part.FormName() == "file" {
			return v.importFrom(part, vhost, mode)
		}
		value, _ := io.ReadAll(io.LimitReader(part, maxForm)) // the next part has the same error
		if part.FormName() == "vhost" {
			vhost = string(value)
		} else if part.FormName() == "mode" {
			mode = string(value)
		}
	}
}

func (v *visit) importFrom(file io.Reader, vhost, mode string) error {
	call := api.Call{Route: apiImport, Body: file, Query: url.Values{"report": {"true"}}}
	o := outcome{Tone: "good", Text: "Imported. The file holds "}
	switch mode {
	case "all":
	case "skip":
		call.Query.Set("skip_refused", "true")
	case "check":
		call.Route, o.Text = apiDryRun, "Nothing was changed. The file holds "
	default:
		return invalid("the form must say how to import, before the file")
	}
	var answer reply
	var report definitions.Report
	if err := v.as.Do(&answer, within(vhost, call)); err != nil {
		return err
	}
	if err := json.Unmarshal(answer.Bytes(), &report); err != nil {
		return err
	}
	if answer.status != http.StatusOK {
		o = outcome{Tone: "bad", Text: "Nothing was imported. The file holds "}
	}
	if call.Route == apiImport && answer.status == http.StatusOK && v.staySignedIn() {
		o.Text = "Imported. Your own password is now the one in the file, which you need at your next sign-in. The file holds "
	}
	var found []string
	for _, c := range report.Found {
		if c.Count > 0 {
			found = append(found, fmt.Sprintf("%s: %s", c.Kind, count(c.Count)))
		}
	}
	o.Text += cmp.Or(strings.Join(found, ", "), "nothing") + "."
	if len(report.Refused) > 0 {
		o.Text += " Leveret cannot take " + count(len(report.Refused)) + " of them:"
	}
	if o.Tone == "good" && len(report.Refused)+len(report.Warnings) > 0 {
		o.Tone = "warn"
	}
	const shown = 100
	for _, r := range report.Refused[:min(len(report.Refused), shown)] {
		o.Details = append(o.Details, r.What+": "+plainly(r.Reason))
	}
	for _, r := range report.Warnings[:min(len(report.Warnings), shown)] {
		o.Details = append(o.Details, "Warning: "+r.String())
	}
	return v.tell(answer.status, o)
}
