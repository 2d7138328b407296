> PeerProperties
< PeerProperties response {... Code:ok ...{Name:product Value:RabbitMQ} {Name:version Value:4...
> SaslHandshake
< SaslHandshake response {... Code:ok Names:[PLAIN]}
> SaslAuthenticate {"Mechanism":"PLAIN","Data":"\u0000guest\u0000guest"}
< SaslAuthenticate response: ok
< Tune {FrameMax:17039360 Heartbeat:60}
