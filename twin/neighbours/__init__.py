"""Neighbourhood searches at core points, on clouds of any size, with each point's place in its files kept.

    with (
        opened([paths], folder, keep=0) as (scans,),
        stored(scans.numbered(to_write=True), folder, pool) as cloud,
        column(cloud.total, "f4", folder) as result,
    ):
        for block in blocks(cloud):
            cores, around = cloud.patch(block), cloud.patch(block, margin=radius)
            result.put(cores.index, a_kernel(cores.xyz, around, radius))
        scans.write(path, "command", added_fields, fill)  # `fill` takes from `result`

A kernel calls `within`, `nearest` or `cylinder` of `search` at each core point, and `shape` on what they find.
`tree.patch_of` makes a patch of points that are already in memory. Kernels must import from the modules themselves,
so that their caches follow them.
"""
