> attach #1 {"Target":{"Address":"/management"}}
< attach #1 Receiver=true Target=/management ... Properties={paired: true}
< flow #1 Credit=8
> attach #1 {"Handle":1,"Receiver":true,"Source":{"Address":"/management"}}
< attach #1 Handle=1 SettleMode=1 Source=/management Properties={paired: true}
