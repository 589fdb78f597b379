-- The load for examples/service.rs: each tenant in turn, on both routes.
-- `wrk -s examples/service.lua URL -- 20` has 20 tenants in place of 2,000.
-- luacheck: read globals wrk, globals init request

local requests, sent = {}, 0

function init(arguments)
    local tenants = tonumber(arguments[1]) or 2000
    local first = 1234 - math.floor(tenants / 2)
    for tenant = first, first + tenants - 1 do
        for _, route in ipairs({ "/preview", "/upload" }) do
            table.insert(requests, wrk.format("GET", route, { ["x-tenant"] = "t" .. tenant }))
        end
    end
end

function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end
