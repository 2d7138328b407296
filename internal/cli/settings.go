package cli

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leveret-mq/leveret/internal/server"
)

// A size is a number of bytes, written as 1048576, 1MiB or 1MB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library would read 1,5GB as 15GB.
	if err != nil || n > math.MaxInt || bytes.ContainsRune(text, ',') {
		return fmt.Errorf("%q is not a size such as 512KiB or 16MiB", text)
	}
	*s = size(n)
	return nil
}

// readText reads a file that a person saved, which may start with a byte order mark.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// BeforeReset is called by kong before it gives the flags their defaults. The
// container image changes some with variables such as LEVERET_DEFAULT_DATA_DIR,
// which yield to the settings file where LEVERET_DATA_DIR would not.
func (*commands) BeforeReset(ctx *kong.Context) error {
	for _, flag := range ctx.Flags() {
		if !flag.HasDefault || len(flag.Envs) == 0 {
			continue
		}
		if value, ok := os.LookupEnv(strings.Replace(flag.Envs[0], "LEVERET_", "LEVERET_DEFAULT_", 1)); ok {
			flag.Default = value
		}
	}
	return nil
}

// BeforeResolve is called by kong once it has read the command line and the variables.
func (c *serve) BeforeResolve(ctx *kong.Context) error {
	for _, flag := range ctx.Flags() {
		if path, _ := ctx.FlagValue(flag).(string); flag.Name == "config" && path != "" {
			return c.loadConfig(ctx, path)
		}
	}
	return nil
}

// loadConfig reads a TOML file whose keys are the names of flags. Its values hold
// for the flags that have no other.
func (c *serve) loadConfig(ctx *kong.Context, path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	var values map[string]any // TOML's own types
	if err := toml.Unmarshal(text, &values); err != nil {
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := e.Position()
			if holdsPassword(text, line) { // the library's error would quote it
				err = errors.New("toml: admin-password must be set once, to a string in quotes")
			}
			return fmt.Errorf("%s, line %d: %w", path, line, err)
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	flags := ctx.Flags()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == key })
		if i < 0 || key == "config" || key == "help" {
			return fmt.Errorf("%s: %q is not a setting; the keys are the flags of 'leveret serve --help'", path, key)
		}
		if err := checkValue(flags[i], values[key]); err != nil {
			return fmt.Errorf("%s: %s: %w", path, key, err)
		}
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		value, ok := values[flag.Name]
		if !ok {
			return nil, nil
		}
		if i := slices.IndexFunc(flag.Envs, isSet); i >= 0 {
			c.overridden = append(c.overridden, flag.Envs[i])
			return nil, nil
		}
		c.fromFile = append(c.fromFile, flag.Name)
		return flagText(value), nil
	}))
	return nil
}

func holdsPassword(text []byte, line int) bool {
	lines := strings.Split(strings.ToLower(string(text)), "\n")
	return line >= 1 && line <= len(lines) && passwordKey.MatchString(lines[line-1])
}

var passwordKey = regexp.MustCompile(`^[^#]*password($|[^-_])`)

func blame(flag string, cause error) error { return &server.SettingError{Name: flag, Cause: cause} }

// settingPlaces say where the operator gave each flag's value, by the flag's name without its dashes.
type settingPlaces map[string]string

func placeKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "")) }

func (c *serve) places(parsed *kong.Context) settingPlaces {
	places := settingPlaces{}
	for _, flag := range parsed.Flags() {
		place := "--" + flag.Name
		switch {
		case slices.Contains(c.fromFile, flag.Name):
			place = c.Config + ": " + flag.Name
		case slices.ContainsFunc(flag.Envs, isSet) && !slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag == flag }):
			place = flag.Envs[0]
		}
		places[placeKey(flag.Name)] = place
	}
	places[placeKey("ClusterSecret")] = places[placeKey("cluster-secret-file")] // the only field whose flag has another name
	return places
}

// locate makes an error about a setting name the flag, variable or key that it came from.
func (p settingPlaces) locate(err error) error {
	if setting, ok := errors.AsType[*server.SettingError](err); ok && p[placeKey(setting.Name)] != "" {
		return fmt.Errorf("%s: %w", p[placeKey(setting.Name)], setting.Cause)
	}
	return err
}

func isSet(variable string) bool {
	_, ok := os.LookupEnv(variable)
	return ok
}

// listed returns the values of a repeated flag as one setting.
func listed(values []string) string { return strings.Join(values, ",") }

// flagText returns a value of the file as it would be given to its flag.
func flagText(value any) string {
	array, isArray := value.([]any)
	if !isArray {
		return fmt.Sprint(value)
	}
	entries := make([]string, len(array))
	for i, entry := range array {
		entries[i] = fmt.Sprint(entry)
	}
	return kong.JoinEscaped(entries, ',')
}

func checkType(flag *kong.Flag, value any) error {
	notString := func(value any) bool {
		_, isString := value.(string)
		return !isString
	}
	if flag.IsSlice() {
		array, isArray := value.([]any)
		if isArray && slices.ContainsFunc(array, notString) || !isArray && notString(value) {
			return errors.New("the value must be a string in quotes, or an array of them")
		}
		return nil
	}
	switch value.(type) {
	case string:
	case int64, bool:
		if flag.Target.Kind() == reflect.String { // 0x10 or 1_000 would become other text
			return errors.New("the value must be a string, in quotes")
		}
	default:
		return errors.New("the value must be a string, a whole number, true or false")
	}
	return nil
}

// checkValue parses a value ahead of kong, whose errors would not name the file.
func checkValue(flag *kong.Flag, value any) error {
	if err := checkType(flag, value); err != nil {
		return err
	}
	text := flagText(value)
	if flag.Enum != "" && !flag.EnumMap()[text] {
		return fmt.Errorf("%q is not one of %s", text, flag.Enum)
	}
	scanner := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: text})
	return flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scanner}, reflect.New(flag.Target.Type()).Elem())
}
