package cli

import "encoding/json"

type parameterCommands struct {
	Remote remote          `embed:"" group:"Broker"`
	List   parameterList   `cmd:"" help:"List global parameters."`
	Set    parameterSet    `cmd:"" help:"Set a global parameter."`
	Delete parameterDelete `cmd:"" help:"Delete a global parameter."`
}

type parameterList struct{}

func (*parameterList) Help() string { return "Example:\n  leveret parameter list" }

func (*parameterList) Run(r *remote) error { return r.list(at("global-parameters"), "name", "value") }

type parameterSet struct {
	Parameter pair `arg:"" name:"name=value" help:"A value that reads as JSON has that type."`
}

func (*parameterSet) Help() string { return "Example:\n  leveret parameter set cluster_name=shop-eu" }

func (c *parameterSet) Run(r *remote) error {
	return r.put(at("global-parameters", c.Parameter.name), struct {
		Name  string          `json:"name"`
		Value json.RawMessage `json:"value"`
	}{c.Parameter.name, c.Parameter.value})
}

type parameterDelete struct {
	Name string `arg:"" help:"The parameter."`
}

func (*parameterDelete) Help() string { return "Example:\n  leveret parameter delete cluster_name" }

func (c *parameterDelete) Run(r *remote) error { return r.delete(at("global-parameters", c.Name)) }
