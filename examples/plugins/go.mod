module example.com/farnode-plugins

go 1.26.0

require github.com/farnode/farnode v0.0.0

replace github.com/farnode/farnode => ../..
