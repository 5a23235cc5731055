"""Rights for the users that tests impersonate."""


async def grant(space, name, rules, users):
    await space.apply({"kind": "Role", "metadata": {"name": name}, "rules": rules})
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
    subjects = [{"kind": "User", "name": user} for user in users]
    await space.apply({"kind": "RoleBinding", "metadata": {"name": name}, "roleRef": reference, "subjects": subjects})
