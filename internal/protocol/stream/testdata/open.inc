include sign-in
> Tune
> Open {"VHost":"/"}
< Open response {... Code:ok ...}
> Create {"Stream":"s"}
< Create response: ok
> DeclarePublisher {"Stream":"s"}
< DeclarePublisher response: ok
